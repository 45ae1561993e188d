"""A model server for real agents to talk to, on loopback: `python fake_model.py [PORT]`.

It speaks the Anthropic, OpenAI (chat and responses) and Gemini APIs. Whatever the task, it
thinks for a while, asks to run one shell command, and then says that it is done.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THINKING_SECONDS = 3
COMMAND = "touch made.txt"
DONE = "The file is there now."
SHELL_TOOLS = {
    "Bash": {"command": COMMAND, "description": "Create the file"},
    "bash": {"command": COMMAND, "description": "Create the file"},
    "run_shell_command": {"command": COMMAND, "description": "Create the file"},
    "exec_command": {
        "cmd": COMMAND,
        "sandbox_permissions": "require_escalated",
        "justification": "Create the file",
    },
}
OPTIONS = [{"label": name, "description": f"Paint it {name}"} for name in ("Red", "Blue")]
QUESTION = {"question": "Which colour?", "header": "Colour", "options": OPTIONS}
ARGUMENTS = SHELL_TOOLS | {"AskUserQuestion": {"questions": [QUESTION | {"multiSelect": False}]}}
TOOL_RESULTS = ('"tool_result"', '"role": "tool"', '"function_call_output"', '"functionResponse"')


def decide(request):
    """The text to answer with, and the shell tool to call, if any."""
    tools = json.dumps(request.get("tools", []))
    tool = next((name for name in SHELL_TOOLS if f'"name": "{name}"' in tools), None)
    turns = request.get("messages") or request.get("input") or request.get("contents") or []
    if tool is None and "```bash" not in json.dumps(turns):
        return "Make a file", None  # a side request, such as for the session's title
    time.sleep(THINKING_SECONDS)
    if tool is None:  # Aider has no tools: it offers to run a fenced command
        return f"Run this:\n\n```bash\n{COMMAND}\n```\n", None
    if "ask me" in json.dumps(turns[-2:]) and "AskUserQuestion" in tools:
        tool = "AskUserQuestion"
    answered = any(marker in json.dumps(turns[-2:]) for marker in TOOL_RESULTS)
    return (DONE, None) if answered else ("I will create it.", tool)


def anthropic(text, tool):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant"}
    message |= {"model": "fake", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if tool:
        call = {"type": "tool_use", "id": f"toolu_{time.time_ns()}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS[tool])}
        blocks.append((call, delta))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def openai_chat(text, tool):
    delta = {"role": "assistant", "content": text}
    if tool:
        function = {"name": tool, "arguments": json.dumps(ARGUMENTS[tool])}
        call = {"index": 0, "id": f"call_{time.time_ns()}", "type": "function"}
        delta["tool_calls"] = [call | {"function": function}]
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "fake"}
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    stop = "tool_calls" if tool else "stop"
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}


def openai_responses(text, tool):
    yield {"type": "response.created", "response": {"id": "response"}}
    content = [{"type": "output_text", "text": text}]
    items = [{"type": "message", "role": "assistant", "content": content}]
    if tool:
        call = {"type": "function_call", "call_id": f"call_{time.time_ns()}", "name": tool}
        items.append(call | {"arguments": json.dumps(ARGUMENTS[tool])})
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "response"}}


def gemini(text, tool):
    parts = [{"text": text}]
    if tool:
        parts.append({"functionCall": {"name": tool, "args": ARGUMENTS[tool]}})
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
        events = list(api(*decide(request)))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is openai_chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def make_server(port=0):
    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    server = make_server(int(sys.argv[1]) if sys.argv[1:] else 0)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
