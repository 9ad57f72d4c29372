import sys

from google import genai
from places import geocoding, get_map

client = genai.Client()
chat = client.chats.create(model="gemini-3-flash-preview", config={"tools": [geocoding, get_map]})
if "--stream" in sys.argv:
    print("".join(chunk.text or "" for chunk in chat.send_message_stream(sys.argv[1])))
else:
    print(chat.send_message(sys.argv[1]).text)
