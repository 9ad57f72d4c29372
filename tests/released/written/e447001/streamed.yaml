version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-29T17:01:10+00:00'
    upstream: http://127.0.0.1:40945/v1
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1/chat/completions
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
      x-request-id:
      - req_3e8a1a461748c191eefabc6f89636c44
      openai-version:
      - '2020-10-01'
    body:
      string: |+
        data: {"id":"chatcmpl-QjBa6bEEzsMhAiBusDOBDPlTl0nLd","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"role":"assistant","content":null,"tool_calls":[{"index":0,"id":"call_163610YvPDx2VN6SbWcMMRp4","type":"function","function":{"name":"lookup","arguments":""}}],"refusal":null},"logprobs":null,"finish_reason":null}],"obfuscation":"c"}

        data: {"id":"chatcmpl-QjBa6bEEzsMhAiBusDOBDPlTl0nLd","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"city\":"}}]},"logprobs":null,"finish_reason":null}],"obfuscation":"cn36le6frckkyMu"}

        data: {"id":"chatcmpl-QjBa6bEEzsMhAiBusDOBDPlTl0nLd","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"東京\"}"}}]},"logprobs":null,"finish_reason":null}],"obfuscation":"cn"}

        data: {"id":"chatcmpl-QjBa6bEEzsMhAiBusDOBDPlTl0nLd","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{},"logprobs":null,"finish_reason":"tool_calls"}],"obfuscation":"cn36le6"}

        data: [DONE]

    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1/chat/completions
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
                "id": "call_163610YvPDx2VN6SbWcMMRp4",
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
            "tool_call_id": "call_163610YvPDx2VN6SbWcMMRp4",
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
      x-request-id:
      - req_3978dd66e3a20a10d3c491f272dac88f
      openai-version:
      - '2020-10-01'
    body:
      string: |+
        data: {"id":"chatcmpl-KvCoF3VswsHQpD54oeL3XGvoVdVEF","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"logprobs":null,"finish_reason":null}],"obfuscation":"c"}

        data: {"id":"chatcmpl-KvCoF3VswsHQpD54oeL3XGvoVdVEF","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"content":"Rain in "},"logprobs":null,"finish_reason":null}],"obfuscation":"cn36le6frck"}

        data: {"id":"chatcmpl-KvCoF3VswsHQpD54oeL3XGvoVdVEF","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{"content":"東京 🌧"},"logprobs":null,"finish_reason":null}],"obfuscation":"cn36le6frckkyMu"}

        data: {"id":"chatcmpl-KvCoF3VswsHQpD54oeL3XGvoVdVEF","object":"chat.completion.chunk","created":1798563671,"model":"gpt-4o-mini","service_tier":"default","system_fingerprint":"fp_7001d4111a","choices":[{"index":0,"delta":{},"logprobs":null,"finish_reason":"stop"}],"obfuscation":"cn36le6frckky"}

        data: [DONE]

    status:
      code: 200
      message: OK
# end of exchange
