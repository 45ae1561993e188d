"""A model server for real agents to talk to, on loopback: `python fake_model.py [PORT]`.

It speaks the Anthropic, OpenAI (chat and responses) and Gemini APIs. For most tasks it thinks
for a while, asks to use one tool, and then says that it is done. tasks.py lists them.
"""

import json
import re
import sys
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

if __package__:
    from tests.agents import tasks
else:
    import tasks

THINKING_SECONDS = 3
RETRY_SECONDS = 3
WHY = "Create the file"
SHELL_TOOLS = {
    **dict.fromkeys(
        ("Bash", "bash", "run_shell_command"), lambda line: {"command": line, "description": WHY}
    ),
    "exec_command": lambda line: {
        "cmd": line,
        "sandbox_permissions": "require_escalated",
        "justification": WHY,
    },
    "run_commands": lambda line: {"commands": [line]},
}
TOOL_RESULTS = ('"tool_result"', '"role": "tool"', '"function_call_output"', '"functionResponse"')
ERRORS = {
    400: {"type": "invalid_request_error", "message": "The model refused this request"},
    429: {"type": "rate_limit_error", "message": "Rate limit reached"},
}


class Call(NamedTuple):
    name: str
    arguments: dict


def decide(request, refused):
    """An HTTP status to refuse with, or the text to answer with and the tool to call, if any."""
    tools = json.dumps(request.get("tools", []))
    shell = next((name for name in SHELL_TOOLS if f'"name": "{name}"' in tools), None)
    turns = request.get("messages") or request.get("input") or request.get("contents") or []
    conversation = json.dumps(turns)
    if shell is None and "```bash" not in conversation:
        return "A small task", None  # a side request, such as for the session's title
    name = tasks.task_in(conversation)
    task = tasks.TASKS.get(name, tasks.DEFAULT)
    if task.fails or refused[name] < len(task.refusals):
        refused[name] += 1
        return task.refusals[-1]
    del refused[name]
    time.sleep(THINKING_SECONDS)
    step = sum(map(conversation.rpartition(name or "\0")[2].count, TOOL_RESULTS))
    if step >= max(1, len(task.tools)):
        return tasks.DONE, None
    if task.command and shell is None:  # Aider has no tools: it offers to run a fenced command
        return f"Run this:\n\n```bash\n{task.command}\n```\n", None
    if task.command:
        schema = next(x for x in map(json.dumps, request["tools"]) if f'"name": "{shell}"' in x)
        arguments = SHELL_TOOLS[shell](task.command).items()
        return task.say, Call(shell, {key: x for key, x in arguments if f'"{key}": {{' in schema})
    if not task.tools:
        return task.say, None
    tool, arguments = task.tools[step]
    if arguments.get("file_path") == tasks.PLAN_FILE:
        arguments = arguments | {"file_path": re.findall(r"/\S+/plans/\S+\.md", conversation)[-1]}
    return task.say, Call(tool, arguments)


def anthropic(text, tool):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant"}
    message |= {"model": "fake", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if tool:
        call = {"type": "tool_use", "id": f"toolu_{time.time_ns()}", "name": tool.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(tool.arguments)}
        blocks.append((call, delta))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def openai_chat(text, tool):
    deltas = [{"role": "assistant", "content": text}]
    if tool:
        function = {"name": tool.name, "arguments": json.dumps(tool.arguments)}
        call = {"index": 0, "id": f"call_{time.time_ns()}", "type": "function"}
        deltas.append({"tool_calls": [call | {"function": function}]})
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "fake"}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    stop = "tool_calls" if tool else "stop"
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}


def openai_responses(text, tool):
    yield {"type": "response.created", "response": {"id": "response"}}
    content = [{"type": "output_text", "text": text}]
    items = [{"type": "message", "role": "assistant", "content": content}]
    if tool:
        call = {"type": "function_call", "call_id": f"call_{time.time_ns()}", "name": tool.name}
        items.append(call | {"arguments": json.dumps(tool.arguments)})
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "response"}}


def gemini(text, tool):
    parts = [{"text": text}]
    if tool:
        parts.append({"functionCall": {"name": tool.name, "args": tool.arguments}})
    yield {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


APIS = {
    "/messages": anthropic,
    "/chat/completions": openai_chat,
    "/responses": openai_responses,
    ":streamGenerateContent": gemini,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        answer = decide(request, self.server.refused)
        if isinstance(answer, int):
            self.refuse(answer)
            return
        events = list(api(*answer))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is openai_chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def refuse(self, status):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", str(RETRY_SECONDS))
        self.end_headers()
        self.wfile.write(json.dumps({"type": "error", "error": ERRORS[status]}).encode())

    def log_message(self, *_):
        pass


def make_server(port=0):
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    server.refused = Counter()
    return server


if __name__ == "__main__":
    server = make_server(int(sys.argv[1]) if sys.argv[1:] else 0)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
