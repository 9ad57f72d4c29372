version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-25T20:02:01+00:00'
    upstream: http://127.0.0.1:8089/v1
    prompt: What is the weather in Paris?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:8089/v1/chat/completions
    body: |
      {
        "model": "gpt-4o-mini",
        "messages": [
          {
            "role": "user",
            "content": "What is the weather in Paris?"
          }
        ],
        "max_tokens": 200,
        "tools": [
          {
            "type": "function",
            "function": {
              "name": "get_weather",
              "description": "Get the current weather in a city",
              "parameters": {
                "type": "object",
                "properties": {
                  "city": {
                    "type": "string"
                  },
                  "unit": {
                    "type": "string",
                    "enum": [
                      "°C",
                      "°F"
                    ]
                  }
                },
                "required": [
                  "city"
                ],
                "additionalProperties": false
              }
            }
          }
        ]
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json; charset=utf-8
    body:
      string: |
        {
          "choices": [
            {
              "finish_reason": "tool_calls",
              "index": 0,
              "message": {
                "role": "assistant",
                "content": "",
                "tool_calls": [
                  {
                    "type": "function",
                    "function": {
                      "name": "get_weather",
                      "arguments": "{\"city\": \"Paris\"}"
                    },
                    "id": "SuqdBCCQ56hB8MRYEKr2fGdFN1ZFBanq"
                  }
                ]
              }
            }
          ],
          "created": 1798228925,
          "model": "SmolLM2-135M-Instruct",
          "system_fingerprint": "b1-3c585b3",
          "object": "chat.completion",
          "usage": {
            "completion_tokens": 32,
            "prompt_tokens": 220,
            "total_tokens": 252,
            "prompt_tokens_details": {
              "cached_tokens": 212
            }
          },
          "id": "chatcmpl-5McX9bAK6DGjXpjl3YWf3oXTITXnDxvd",
          "timings": {
            "cache_n": 212,
            "prompt_n": 8,
            "prompt_ms": 501.872,
            "prompt_per_token_ms": 62.734,
            "prompt_per_second": 15.940319444001657,
            "predicted_n": 32,
            "predicted_ms": 2844.464,
            "predicted_per_token_ms": 88.8895,
            "predicted_per_second": 11.249922656781735
          }
        }
    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:8089/v1/chat/completions
    body: |
      {
        "model": "gpt-4o-mini",
        "messages": [
          {
            "role": "user",
            "content": "What is the weather in Paris?"
          },
          {
            "role": "assistant",
            "content": null,
            "tool_calls": [
              {
                "id": "SuqdBCCQ56hB8MRYEKr2fGdFN1ZFBanq",
                "function": {
                  "arguments": "{\"city\": \"Paris\"}",
                  "name": "get_weather"
                },
                "type": "function"
              }
            ]
          },
          {
            "role": "tool",
            "tool_call_id": "SuqdBCCQ56hB8MRYEKr2fGdFN1ZFBanq",
            "content": "{\"city\": \"Paris\", \"temperature\": 12, \"unit\": \"°C\"}"
          }
        ],
        "max_tokens": 200,
        "tools": [
          {
            "type": "function",
            "function": {
              "name": "get_weather",
              "description": "Get the current weather in a city",
              "parameters": {
                "type": "object",
                "properties": {
                  "city": {
                    "type": "string"
                  },
                  "unit": {
                    "type": "string",
                    "enum": [
                      "°C",
                      "°F"
                    ]
                  }
                },
                "required": [
                  "city"
                ],
                "additionalProperties": false
              }
            }
          }
        ]
      }
    headers:
      content-type:
      - application/json
  response:
    headers:
      content-type:
      - application/json; charset=utf-8
    body:
      string: |
        {
          "choices": [
            {
              "finish_reason": "stop",
              "index": 0,
              "message": {
                "role": "assistant",
                "content": "Paris is a city of mild temperatures."
              }
            }
          ],
          "created": 1798228927,
          "model": "SmolLM2-135M-Instruct",
          "system_fingerprint": "b1-3c585b3",
          "object": "chat.completion",
          "usage": {
            "completion_tokens": 9,
            "prompt_tokens": 289,
            "total_tokens": 298,
            "prompt_tokens_details": {
              "cached_tokens": 230
            }
          },
          "id": "chatcmpl-1M11Z8O2dEUuZM8q0RBN1YTjVLjzMFHD",
          "timings": {
            "cache_n": 230,
            "prompt_n": 59,
            "prompt_ms": 1109.079,
            "prompt_per_token_ms": 18.797949152542373,
            "prompt_per_second": 53.19729252830502,
            "predicted_n": 9,
            "predicted_ms": 790.866,
            "predicted_per_token_ms": 87.874,
            "predicted_per_second": 11.379930354826229
          }
        }
    status:
      code: 200
      message: OK
# end of exchange
