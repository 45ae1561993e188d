import random
import re

import pytest
from wcwidth import wcswidth

from tests.smart.playing import CATALOG, PROMPT, Play, chain, osc, started
from vaulterm.base.text import clean
from vaulterm.smart.events import ListeningSocket, Process, ProcessesUnknown
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.rules import KINDS

LINES = {
    "agent": {
        "claude --resume": "Claude Code",
        "npx -y @anthropic-ai/claude-code@latest": "Claude Code",
        "/nix/store/a1-claude/bin/.claude-wrapped": "Claude Code",
        "/home/dev/.local/share/claude/versions/2.1.7": "Claude Code",
        "node /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js": "Claude Code",
        "MainThread --no-warnings /usr/local/bin/gemini": "Gemini CLI",
        "node /usr/bin/codex": "Codex",
        "python3.12 /opt/bin/aider": "Aider",
        "python -m aider": "Aider",
        "uvx --from aider-chat aider": "Aider",
        "opencode": "OpenCode",
        "cursor-agent": "Cursor Agent",
        "qwen": "Qwen Code",
    },
    "editor": {
        **{name: name for name in ("vim", "nvim", "nano", "emacs", "micro")},
        "hx a.py": "helix",
        "/usr/bin/vim.basic claude": "vim",
        "sh -c 'vim notes'": "vim",
        "bash -lc 'cd /srv && EDITOR=x vim notes'": "vim",
    },
    "server": {
        "sudo -E npm run dev": "npm run dev",
        "sudo -Eu deploy env -u A B=1 time -p nice -n 5 npm --prefix web run dev": "npm run dev",
        "node /usr/lib/node_modules/npm/bin/npm-cli.js run dev": "npm run dev",
        "node /usr/bin/npm run dev -- --host": "npm run dev",
        "PORT=1 pnpm start": "pnpm start",
        "npx vite --port 1": "vite",
    },
    "build": {
        "cargo +nightly build --release": "cargo build",
        "timeout -s KILL 60 go test ./...": "go test",
        "make -j4 all": "make",
        "npm run build": "npm run build",
    },
    "container": {
        "docker compose -f a.yml up -d": "docker compose up",
        "docker run -it debian": "docker",
        "kubectl get pods": "kubectl",
        "helm list": "helm",
    },
    "monitor": {
        **{name: name for name in ("htop", "btop", "top", "k9s", "less", "journalctl")},
        "tail -n 5 -F log": "tail -f",
    },
    "database": {name: name for name in ("psql", "mysql", "redis-cli", "sqlite3", "mongosh")},
    "remote": {
        "ssh -p 22 -At -i key deploy@db uptime": "ssh deploy@db",
        "ssh -oBatchMode=yes db": "ssh db",
        "mosh --ssh ssh db": "mosh db",
        "mosh-client '-#' 'db |' 10.0.0.1 60001": "mosh db",
    },
    "other": {
        "python3 -u tools/script.py -m x": "python script.py",
        "python -m http.server": "python -m http.server",
        "python3 -um http.server": "python -m http.server",
        "node top.js": "node top.js",
        "git push": "git",
        "tmux attach": "tmux",
        "/bin/bash ./deploy.sh": "deploy.sh",
        "tail log": "tail",
        "grep claude notes": "grep",
        "/opt/bin/frobnicate --all": "frobnicate",
    },
}


@pytest.mark.parametrize(
    ("kind", "line", "name"),
    [(kind, line, name) for kind, names in LINES.items() for line, name in names.items()],
)
def test_a_command_is_named_alike_from_its_process_and_from_its_mark(kind, line, name):
    argv = tuple(word.strip("'") for word in re.findall(r"'[^']*'|\S+", line))
    Play().runs(argv).expect(program=name, kind=kind, source="process")
    Play().prints(started(line)).expect(program=name, kind=kind, source="shell")


@pytest.mark.parametrize(
    ("commands", "name"),
    [
        (["sudo -E npm run dev", "sudo -E npm run dev", ("npm run dev", "", "")], "npm run dev"),
        ([("npm run dev",), "sh -c vite", "node /app/node_modules/.bin/vite"], "npm run dev"),
        ([("npm exec vite",), "sh -c vite", "node /app/node_modules/.bin/vite"], "vite"),
        ([("sh", "-c", "make && sleep 9"), "sleep 9"], "sleep"),
        (["sudo -i", "sudo -i", "-bash", "htop"], "htop"),
        (["git commit", "vim .git/COMMIT_EDITMSG"], "vim"),
        (["git push", "ssh git@forge"], "git"),
        (["bash ./launch.sh", "claude", "bash -c make", "make"], "Claude Code"),
        ([("/opt/My Tools/run",)], "run"),
        ([("evil\x1b[2J\n\u202ename", "x")], "evil[2J name"),
    ],
)
def test_a_tree_is_named_for_what_the_user_ran(commands, name):
    Play().runs(*commands).expect(program=name)


def test_a_pipeline_is_named_for_its_first_known_member_even_if_its_leader_left():
    members = (Process(11, 1, ("sort",)), Process(12, 1, ("psql",)), Process(13, 1, ("less",)))
    Play().runs(foreground=members).expect(program="psql", pid=12)


def test_the_shell_is_named_at_its_prompt_and_what_replaced_it_after_exec():
    play = Play().runs(cwd="/srv").expect(program="bash", kind="shell", state="idle", cwd="/srv")
    play.at(1).runs(shell=Process(1, 0, ("htop",))).expect(program="htop", state="running")


@pytest.mark.parametrize(
    ("command", "kind"), [("python app.py", "server"), ("ssh db", "remote"), ("codex", "agent")]
)
def test_listening_makes_a_server_of_all_but_agents_and_remotes(command, kind):
    listeners = (ListeningSocket("::1", 8000),)
    Play().runs(command, listeners=listeners).expect(kind=kind, listeners=listeners)


@pytest.mark.parametrize(
    ("title", "name"),
    [("notes (~) - VIM", "vim"), ("htop", "htop"), ("✳ Claude Code", "Claude Code")],
)
def test_a_title_is_enough_where_the_probe_is_refused(title, name):
    play = Play().tell(ProcessesUnknown("refused")).prints(osc("0;me@web: ~")).expect(program=None)
    play.prints(osc(f"0;{title}")).expect(program=name, source="title")
    play.prints(osc("0;me@web: ~")).expect(program=None, state="idle")


def test_a_title_from_another_machine_is_a_remote():
    play = Play().runs().prints(osc("0;me@web: ~")).at(1).runs("docker exec -it db bash")
    play.prints(osc("0;root@web: ~")).expect(program="docker")
    play.prints(osc("0;root@db: ~")).expect(program="root@db", kind="remote", source="title")
    play.at(2).runs().expect(program="bash")


def test_an_agent_behind_ssh_is_named_by_its_title():
    play = Play().runs("ssh db").prints(osc("0;✳ Claude Code")).prints(osc("0;◐ Fix the build"))
    play.expect(agent="claude", state="running").prints(osc("0;")).expect(program="ssh db")


def test_a_report_older_than_a_mark_never_overrides_it():
    play = Play().prints(PROMPT).at(1).prints(started("make")).runs(asked=0.9)
    play.expect(program="make", state="running", source="shell")
    play.at(2).prints(osc("133;D;2")).runs("make", asked=1.9)
    play.expect(program="bash", state="idle", exit_code=2)


def test_every_icon_takes_one_cell_and_is_never_an_emoji():
    commands = ["bash", *(line for names in LINES.values() for line in names)]
    programs = [CATALOG.namer.from_command_line(command) for command in commands]
    assert {program.kind for program in programs} == set(KINDS)
    for icon in {program.icon for program in programs}:
        assert wcswidth(icon) == wcswidth(icon + "\ufe0f") == 1


def test_random_arguments_give_a_clean_name_or_none():
    rng = random.Random(3)
    plain = "sudo env sh -c -m -- - node python npm run ssh -# ; | A=1 / . "
    words = [*plain.split(), "'", '"', "\x1b", "\n"]
    for _ in range(2000):
        argv = tuple(rng.choices([*words, "", "x" * 5000], k=rng.randint(0, 6)))
        for program in (
            CATALOG.namer.from_processes(chain(argv, argv[1:])),
            CATALOG.namer.from_command_line(" ".join(argv)[:200]),
            CATALOG.namer.from_title(" ".join(argv)[:200]),
        ):
            assert program is None or program.name == clean(program.name, 60) != ""


def test_users_add_programs_and_agents_and_change_single_keys(tmp_path):
    programs, agents = tmp_path / "programs.toml", tmp_path / "agents.toml"
    programs.write_text('\ufeff[programs.terraform]\nkind = "build"\nsubcommand = true\n')
    agents.write_text(
        '[agents.robo]\nname = "Robo"\ntitle_asking = "^HELP"\n[agents.claude]\nname = "CC"\n'
    )
    catalog = Catalog(programs, agents)
    Play(catalog).runs("terraform apply").expect(program="terraform apply", kind="build")
    Play(catalog).runs("robo").prints(osc("0;HELP")).expect(agent="robo", reason="question")
    Play(catalog).runs("claude").prints(osc("0;◐ x")).expect(program="CC", state="running")
    assert catalog.launch_command("robo") == ("robo",)
    assert catalog.is_agent(chain("robo")) and not catalog.is_agent(chain("vim robo"))
    assert Catalog(tmp_path / "absent", tmp_path / "absent").agents == CATALOG.agents


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"[programs.x\n", "line 1"),
        (b"\xff", "utf-8"),
        (b"[program.x]\n", "'program' is not a table named programs"),
        (b"[programs]\nx = 1\n", "[programs.x] must be a table"),
        (b'[programs.x]\nknid = "build"\n', "unknown key 'knid'"),
        (b'[programs.x]\nkind = "toy"\n', "kind must be one of"),
        (b'[programs.x]\ntitle = "("\n', "title is not a regular expression"),
        (b'[programs.x]\ncommands = "x"\n', "commands must be a list"),
        (b'[programs.x]\npager = "yes"\n', "pager must be true or false"),
        (b"[icons]\nshell = 1\n", "[icons]"),
    ],
)
def test_a_broken_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    file = tmp_path / "programs.toml"
    file.write_bytes(text)
    with pytest.raises(ValueError, match=f"{re.escape(str(file))}: .*{re.escape(cause)}"):
        Catalog(file)
