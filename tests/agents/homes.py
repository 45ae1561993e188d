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
        ".config/opencode/opencode.json": {
            "provider": {"fake": provider},
            "model": "fake/fake",
            "permission": {"bash": "ask"},
            "share": "disabled",
        },
        ".aider.conf.yml": {
            "model": "openai/gpt-4o",
            "git": False,
            "analytics": False,
            "check-update": False,
            "show-release-notes": False,
            "show-model-warnings": False,
        },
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


if __name__ == "__main__":
    prepare(*sys.argv[1:])
