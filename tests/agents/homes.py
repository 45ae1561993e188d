"""Point each real agent at the fake model: `python homes.py HOME URL` fills an empty home folder.

In a shell with that HOME, `. ~/agents.env` and then run the agent by its usual name.
"""

import json
import shlex
import sys
from pathlib import Path

KEY = "dummy-key"


def environment(url):
    return {
        "DO_NOT_TRACK": "1",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "OPENAI_API_KEY": KEY,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_MODEL": "fake",
        "GEMINI_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "fake",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "CRUSH_DISABLE_METRICS": "1",
        "CRUSH_DISABLE_PROVIDER_AUTO_UPDATE": "1",
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        "CLINE_NO_AUTO_UPDATE": "1",
        "CONTINUE_METRICS_ENABLED": "0",
        "CONTINUE_CLI_ENABLE_TELEMETRY": "0",
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        **dict.fromkeys(("KILO_DISABLE_AUTOUPDATE", "KILO_DISABLE_MODELS_FETCH"), "1"),
        "KILO_TELEMETRY_LEVEL": "off",
        # Whatever an agent still tries to fetch goes to the fake model, which refuses it.
        "HTTPS_PROXY": url,
        "HTTP_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
    }


def files(url):
    quiet = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"fake": {}},
    }
    opencode = {
        "provider": {"fake": provider},
        "model": "fake/fake",
        "permission": {"bash": "ask"},
        "share": "disabled",
    }
    return {
        ".claude.json": {"hasCompletedOnboarding": True},
        ".claude/settings.json": {"permissions": {"defaultMode": "default"}},
        ".codex/config.toml": f"""\
model = "fake"
model_provider = "fake"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
[model_providers.fake]
name = "fake"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
""",
        ".gemini/settings.json": quiet
        | {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "fake"}},
        ".qwen/settings.json": quiet
        | {"security": {"auth": {"selectedType": "openai"}}, "tools": {"approvalMode": "default"}},
        ".config/opencode/opencode.json": opencode,
        ".config/kilo/kilo.json": opencode | {"experimental": {"openTelemetry": False}},
        ".aider.conf.yml": {
            "model": "openai/gpt-4o",
            "git": False,
            "analytics": False,
            "check-update": False,
            "show-release-notes": False,
            "show-model-warnings": False,
        },
        ".config/crush/crush.json": {
            "providers": {
                "fake": {
                    "type": "openai-compat",
                    "base_url": f"{url}/v1",
                    "api_key": KEY,
                    "models": [{"id": "fake", "name": "fake", "context_window": 200000}],
                }
            },
            "options": {"disable_default_providers": True},
        },
        ".pi/agent/models.json": {
            "providers": {
                "fake": {
                    "api": "openai-completions",
                    "baseUrl": f"{url}/v1",
                    "apiKey": KEY,
                    "models": [{"id": "fake"}],
                }
            }
        },
        ".pi/agent/settings.json": {"defaultProvider": "fake", "defaultModel": "fake"},
        ".continue/config.yaml": {
            "name": "fake",
            "version": "1.0.0",
            "schema": "v1",
            "models": [
                {"name": "fake", "model": "fake", "provider": "openai"}
                | {"apiBase": f"{url}/v1", "apiKey": KEY}
            ],
        },
        ".continue/.onboarding_complete": "",
        ".cline/data/settings/providers.json": {
            "version": 1,
            "lastUsedProvider": "openai-compatible",
            "providers": {
                "openai-compatible": {
                    "settings": {"provider": "openai-compatible", "model": "fake"}
                    | {"baseUrl": f"{url}/v1", "apiKey": KEY},
                    "updatedAt": "2026-01-01T00:00:00.000Z",
                    "tokenSource": "manual",
                }
            },
        },
        ".cline/data/settings/global-settings.json": {"telemetryOptOut": True},
        ".kimi-code/config.toml": f"""\
default_model = "fake"
telemetry = false
providers.fake = {{ type = "openai", base_url = "{url}/v1", api_key = "{KEY}" }}
models.fake = {{ provider = "fake", model = "fake", max_context_size = 200000 }}
""",
        ".vibe/config.toml": f"""\
active_model = "fake"
default_agent = "ask"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
providers = [{{ name = "fake", api_base = "{url}/v1", api_key_env_var = "OPENAI_API_KEY" }}]
models = [{{ name = "fake", provider = "fake", alias = "fake" }}]
""",
        "agents.env": "".join(
            f"export {name}={shlex.quote(value)}\n" for name, value in environment(url).items()
        ),
    }


def prepare(home, url):
    for name, content in files(url).items():
        path = Path(home, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    Path(home, "app").mkdir(exist_ok=True)


def skip_first_questions(home):
    """As if the folder had been trusted, and auto mode declined, in an earlier run."""
    folder = str(Path(home, "app"))
    claude = {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True}
    claude["projects"] = {folder: {"hasTrustDialogAccepted": True}}
    Path(home, ".claude.json").write_text(json.dumps(claude))
    Path(home, ".gemini/trustedFolders.json").write_text(json.dumps({folder: "TRUST_FOLDER"}))


if __name__ == "__main__":
    prepare(*sys.argv[1:])
