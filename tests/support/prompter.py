"""A Prompter that answers from a script and records what it was asked."""

import asyncio

from vaulterm.transport.ssh.prompts import SecretAnswer


class ScriptedPrompter:
    """Answers are given in order; when they run out, it gives up the login.

    Clear `ready` to leave a question open until it is set again.
    """

    def __init__(self, *answers, trust=False):
        self.answers = list(answers)
        self.trust = trust
        self.host_key_questions = []
        self.secret_questions = []
        self.told = []
        self.ready = asyncio.Event()
        self.ready.set()

    async def trust_host_key(self, question):
        self.host_key_questions.append(question)
        await self.ready.wait()
        return self.trust

    async def ask_secret(self, question):
        self.secret_questions.append(question)
        await self.ready.wait()
        answer = self.answers.pop(0) if self.answers else None
        return SecretAnswer(answer) if isinstance(answer, str) else answer

    def tell(self, host, text):
        self.told.append(text)


class MemorySecrets:
    """Stands in for the OS keyring."""

    def __init__(self, *, works=True):
        self.works = works
        self.stored = {}

    async def available(self):
        return self.works

    async def get(self, key):
        return self.stored.get(key)

    async def remember(self, key, secret):
        if self.works:
            self.stored[key] = secret
        return self.works

    async def forget(self, key):
        return self.stored.pop(key, None) is not None
