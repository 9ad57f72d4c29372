"""One turn of a customer's with the support service. It fails if the service reports an error.

python examples/support_client.py PORT CHAT TEXT
"""

import json
import sys
from contextlib import closing
from http.client import HTTPConnection

port, chat, text = sys.argv[1:]
headers = {"content-type": "application/json"}
with closing(HTTPConnection("127.0.0.1", int(port))) as connection:
    connection.request("POST", f"/chats/{chat}/messages", json.dumps({"text": text}), headers)
    response = connection.getresponse()
    lines = response.read().splitlines()
if response.status != 200:
    sys.exit(f"The service answered {response.status}.")
for line in filter(None, lines):
    event = json.loads(line.removeprefix(b"data: "))
    if "error" in event:
        sys.exit(event["error"])
    print(event.get("text", f"\n{event}\n"), end="")
