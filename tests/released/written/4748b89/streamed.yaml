version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-26T16:43:51+00:00'
    upstream: http://127.0.0.1:44827/v1
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:44827/v1/chat/completions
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
        "stream": true
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - text/event-stream; charset=utf-8
      openai-version:
      - '2020-10-01'
      x-request-id:
      - req_3733cfaac7aa3d54785bfb22083d071b
    body:
      string: |+
        data: {"id":"chatcmpl-8gy341ntl7mqJCeEHZOzPSpOJKa1s","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"role":"assistant","content":null,"tool_calls":[{"index":0,"id":"call_c31844cVejHvw5ZXwIlkdAdU","type":"function","function":{"name":"lookup","arguments":""}}],"refusal":null},"logprobs":null,"finish_reason":null}],"obfuscation":"N"}

        data: {"id":"chatcmpl-8gy341ntl7mqJCeEHZOzPSpOJKa1s","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"city\":"}}]},"logprobs":null,"finish_reason":null}],"obfuscation":"Noe9lNihRBcoJJ0"}

        data: {"id":"chatcmpl-8gy341ntl7mqJCeEHZOzPSpOJKa1s","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"東京\"}"}}]},"logprobs":null,"finish_reason":null}],"obfuscation":"No"}

        data: {"id":"chatcmpl-8gy341ntl7mqJCeEHZOzPSpOJKa1s","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{},"logprobs":null,"finish_reason":"tool_calls"}],"obfuscation":"Noe9lNi"}

        data: [DONE]

    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:44827/v1/chat/completions
    body: |
      {
        "model": "gpt-4o-mini",
        "messages": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          },
          {
            "role": "assistant",
            "content": null,
            "tool_calls": [
              {
                "id": "call_c31844cVejHvw5ZXwIlkdAdU",
                "type": "function",
                "function": {
                  "name": "lookup",
                  "arguments": "{\"city\":\"東京\"}"
                }
              }
            ]
          },
          {
            "role": "tool",
            "tool_call_id": "call_c31844cVejHvw5ZXwIlkdAdU",
            "content": "{\"city\": \"\\u6771\\u4eac\", \"sky\": \"rain\"}"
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
        "stream": true
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - text/event-stream; charset=utf-8
      openai-version:
      - '2020-10-01'
      x-request-id:
      - req_0862cc4d715368919801127f22f95624
    body:
      string: |+
        data: {"id":"chatcmpl-qBU7GrYE74nYTmVTaiGo2GpHcCSxL","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"logprobs":null,"finish_reason":null}],"obfuscation":"N"}

        data: {"id":"chatcmpl-qBU7GrYE74nYTmVTaiGo2GpHcCSxL","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"content":"Rain in "},"logprobs":null,"finish_reason":null}],"obfuscation":"Noe9lNihRBc"}

        data: {"id":"chatcmpl-qBU7GrYE74nYTmVTaiGo2GpHcCSxL","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"content":"東京 🌧"},"logprobs":null,"finish_reason":null}],"obfuscation":"Noe9lNihRBcoJJ0"}

        data: {"id":"chatcmpl-qBU7GrYE74nYTmVTaiGo2GpHcCSxL","object":"chat.completion.chunk","created":1798303431,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{},"logprobs":null,"finish_reason":"stop"}],"obfuscation":"Noe9lNihRBcoJ"}

        data: [DONE]

    status:
      code: 200
      message: OK
# end of exchange
