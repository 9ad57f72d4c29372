version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-26T16:43:53+00:00'
    upstream: http://127.0.0.1:44827/v1
    prompt: Weather for [REDACTED], key [REDACTED] please?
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
            "content": "Weather for [REDACTED], key [REDACTED] please?"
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
      - req_6073337eace09f8e0163ed316d74e61c
    body:
      string: |
        {
          "id": "chatcmpl-lr8KYdEy7JP6YlZ3ZG9yfAspCnSck",
          "object": "chat.completion",
          "created": 1798303433,
          "model": "gpt-4o-mini",
          "choices": [
            {
              "index": 0,
              "message": {
                "role": "assistant",
                "content": null,
                "tool_calls": [
                  {
                    "id": "call_c31844vyBCkZud69Ho4voRh4",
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
            "prompt_tokens": 64,
            "completion_tokens": 7,
            "total_tokens": 71,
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
            "content": "Weather for [REDACTED], key [REDACTED] please?"
          },
          {
            "role": "assistant",
            "content": null,
            "tool_calls": [
              {
                "id": "call_c31844vyBCkZud69Ho4voRh4",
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
            "tool_call_id": "call_c31844vyBCkZud69Ho4voRh4",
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
      - req_1d8e1bab3fe4e78b5d154123e09ce976
    body:
      string: |
        {
          "id": "chatcmpl-dd61IQzxPyvywIbBndLFaYF8yTOvS",
          "object": "chat.completion",
          "created": 1798303433,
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
            "prompt_tokens": 85,
            "completion_tokens": 4,
            "total_tokens": 89,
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
