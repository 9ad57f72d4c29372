version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-29T17:01:18+00:00'
    upstream: http://127.0.0.1:40945/v1
    patterns: 1
    prompt: Weather in 東京? For [REDACTED].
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
            "content": "Weather in 東京? For [REDACTED]."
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
      x-request-id:
      - req_76b89a332aebd6569baf2eb26ae866d8
      openai-version:
      - '2020-10-01'
    body:
      string: |
        {
          "id": "chatcmpl-MWauFDpyccOwCtWojaKTjh7bYh68e",
          "object": "chat.completion",
          "created": 1798563678,
          "model": "gpt-4o-mini",
          "choices": [
            {
              "index": 0,
              "message": {
                "role": "assistant",
                "content": null,
                "tool_calls": [
                  {
                    "id": "call_1636103QSKmxDEqztcLE0U27",
                    "type": "function",
                    "function": {
                      "name": "lookup",
                      "arguments": "{\"city\":\"東京\"}"
                    }
                  }
                ],
                "refusal": null,
                "annotations": []
              },
              "logprobs": null,
              "finish_reason": "tool_calls"
            }
          ],
          "usage": {
            "prompt_tokens": 51,
            "completion_tokens": 7,
            "total_tokens": 58,
            "prompt_tokens_details": {
              "cached_tokens": 0,
              "audio_tokens": 0
            },
            "completion_tokens_details": {
              "reasoning_tokens": 0,
              "audio_tokens": 0,
              "accepted_prediction_tokens": 0,
              "rejected_prediction_tokens": 0
            }
          },
          "service_tier": "default",
          "system_fingerprint": "fp_7001d4111a"
        }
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
            "content": "Weather in 東京? For [REDACTED]."
          },
          {
            "role": "assistant",
            "content": null,
            "tool_calls": [
              {
                "id": "call_1636103QSKmxDEqztcLE0U27",
                "type": "function",
                "function": {
                  "name": "lookup",
                  "arguments": "{\"city\":\"東京\"}"
                }
              }
            ],
            "refusal": null,
            "annotations": []
          },
          {
            "role": "tool",
            "tool_call_id": "call_1636103QSKmxDEqztcLE0U27",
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
        "stream": false
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json
      x-request-id:
      - req_0ef898b877d01b24282b32e2ac8aafd1
      openai-version:
      - '2020-10-01'
    body:
      string: |
        {
          "id": "chatcmpl-ph4p8GRYiZWLqn5YF8I7C0p1Iu5LX",
          "object": "chat.completion",
          "created": 1798563678,
          "model": "gpt-4o-mini",
          "choices": [
            {
              "index": 0,
              "message": {
                "role": "assistant",
                "content": "Rain in 東京 🌧",
                "refusal": null,
                "annotations": []
              },
              "logprobs": null,
              "finish_reason": "stop"
            }
          ],
          "usage": {
            "prompt_tokens": 72,
            "completion_tokens": 4,
            "total_tokens": 76,
            "prompt_tokens_details": {
              "cached_tokens": 0,
              "audio_tokens": 0
            },
            "completion_tokens_details": {
              "reasoning_tokens": 0,
              "audio_tokens": 0,
              "accepted_prediction_tokens": 0,
              "rejected_prediction_tokens": 0
            }
          },
          "service_tier": "default",
          "system_fingerprint": "fp_7001d4111a"
        }
    status:
      code: 200
      message: OK
# end of exchange
