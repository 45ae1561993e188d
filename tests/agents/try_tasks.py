"""Two tasks with the real Claude Code and the fake model, over SSH. The suite does not run this:

    npm install --prefix /opt/agents @anthropic-ai/claude-code
    AGENTS_PATH=/opt/agents/node_modules/.bin pytest tests/agents/try_tasks.py -s

The advice and the variables of try_app.py apply here too.
"""

import json

import pytest

from tests.agents import fake_model
from tests.agents.try_app import model, trial
from tests.e2e.test_tasks import FILES, two_tasks
from tests.support.repositories import new_repository
from tests.support.waiting import wait_for

__all__ = ["model", "trial"]


@pytest.fixture(autouse=True)
def kept(monkeypatch):
    monkeypatch.setenv("KEPT", "1")


@pytest.mark.timeout(400)
@pytest.mark.parametrize("trial", [(80, 24)], indirect=True, ids=str)
def test_two_tasks_with_claude_code(trial, monkeypatch):
    app, requests, decide = trial.app, [], fake_model.decide

    def record(request, refused):
        requests.append(json.dumps(request))
        return decide(request, refused)

    def work(pane, folder):
        def read():
            return app.cli("read", pane).stdout

        wait_for(lambda: "Do you want to create" in read(), read, 120)
        trial.see("")
        app.cli("send", pane, "1")
        wait_for(lambda: "The file is there now" in read(), read, 60)
        assert (folder / "notes.py").exists()

    def model_has(text):
        return any(json.dumps(text)[1:-1] in each for each in requests)

    monkeypatch.setattr(fake_model, "decide", record)
    two_tasks(
        app, new_repository(trial.home / "app", FILES), work, model_has, lambda: trial.see("")
    )
