version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-26T16:43:50+00:00'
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
        "stream": false
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json
      openai-version:
      - '2020-10-01'
      x-request-id:
      - req_aec71ce56ee62e5885bda5db28de8c6c
    body:
      string: |
        {
          "id": "chatcmpl-DMXYEM2zScqCD4VQ8R8PRiGkQHnrl",
          "object": "chat.completion",
          "created": 1798303430,
          "model": "gpt-4o-mini",
          "choices": [
            {
              "index": 0,
              "message": {
                "role": "assistant",
                "content": null,
                "tool_calls": [
                  {
                    "id": "call_c31844pWHr2G02FtFxosdRFt",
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
            "prompt_tokens": 48,
            "completion_tokens": 7,
            "total_tokens": 55,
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
                "id": "call_c31844pWHr2G02FtFxosdRFt",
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
            "tool_call_id": "call_c31844pWHr2G02FtFxosdRFt",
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
      openai-version:
      - '2020-10-01'
      x-request-id:
      - req_ca988959b25b26c426f952803b1814f2
    body:
      string: |
        {
          "id": "chatcmpl-itz9qdTxWHddcXmZdt84ApPTX4JWr",
          "object": "chat.completion",
          "created": 1798303430,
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
            "prompt_tokens": 69,
            "completion_tokens": 4,
            "total_tokens": 73,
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
