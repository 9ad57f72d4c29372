version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-26T16:43:54+00:00'
    upstream: http://127.0.0.1:43729/v1
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:43729/v1/embeddings
    body: |
      {
        "model": "gpt-4o-mini",
        "input": "Tokyo"
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json
    body:
      string: |
        {
          "data": [
            {
              "embedding": [
                0.5,
                0.25
              ],
              "index": 0
            }
          ]
        }
    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:43729/v1/chat/completions
    body: |
      {
        "model": "gpt-4o-mini",
        "messages": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          }
        ],
        "tools": [
          {
            "type": "function",
            "function": {
              "name": "lookup",
              "parameters": {
                "type": "object",
                "properties": {
                  "city": {
                    "type": "string"
                  }
                },
                "required": [
                  "city"
                ]
              }
            }
          }
        ],
        "stream": false
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json
    body:
      string: |
        {
          "choices": [
            {
              "index": 0,
              "message": {
                "role": "assistant",
                "content": "Rain in 東京 🌧"
              },
              "finish_reason": "stop"
            }
          ]
        }
    status:
      code: 200
      message: OK
# end of exchange
