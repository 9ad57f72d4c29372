version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-26T16:43:52+00:00'
    upstream: http://127.0.0.1:44827/v1
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:44827/v1/responses
    body: |
      {
        "model": "gpt-4o-mini",
        "input": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          }
        ],
        "tools": [
          {
            "type": "function",
            "strict": false,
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
        ]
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
      - req_fa9eb1cad21198be95fcfc7869ecccb7
    body:
      string: |
        {
          "id": "resp_19b53c7616673fbf8eea412a8955b7ac0478c5c7785cc32d81",
          "object": "response",
          "created_at": 1798303432,
          "status": "completed",
          "background": false,
          "billing": {
            "payer": "developer"
          },
          "completed_at": 1798303432,
          "error": null,
          "frequency_penalty": 0.0,
          "incomplete_details": null,
          "instructions": null,
          "max_output_tokens": null,
          "max_tool_calls": null,
          "model": "gpt-4o-mini",
          "moderation": null,
          "output": [
            {
              "id": "fc_c6c5dae633a7cb643433fcdce41abaad7a008bf264ce3812c5",
              "type": "function_call",
              "status": "completed",
              "arguments": "{\"city\":\"東京\"}",
              "call_id": "call_c31844vY0E1Htc50ZKdnAwP2",
              "name": "lookup"
            }
          ],
          "parallel_tool_calls": true,
          "presence_penalty": 0.0,
          "previous_response_id": null,
          "prompt_cache_key": null,
          "prompt_cache_retention": null,
          "reasoning": {
            "effort": null,
            "summary": null
          },
          "safety_identifier": null,
          "service_tier": "default",
          "store": true,
          "temperature": 1.0,
          "text": {
            "format": {
              "type": "text"
            },
            "verbosity": "medium"
          },
          "tool_choice": "auto",
          "tool_usage": {
            "image_gen": {
              "input_tokens": 0,
              "input_tokens_details": {
                "image_tokens": 0,
                "text_tokens": 0
              },
              "output_tokens": 0,
              "output_tokens_details": {
                "image_tokens": 0,
                "text_tokens": 0
              },
              "total_tokens": 0
            },
            "web_search": {
              "num_requests": 0
            }
          },
          "tools": [
            {
              "type": "function",
              "description": null,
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
              },
              "strict": false
            }
          ],
          "top_logprobs": 0,
          "top_p": 1.0,
          "truncation": "disabled",
          "usage": {
            "input_tokens": 48,
            "input_tokens_details": {
              "cache_write_tokens": 0,
              "cached_tokens": 0
            },
            "output_tokens": 7,
            "output_tokens_details": {
              "reasoning_tokens": 0
            },
            "total_tokens": 55
          },
          "user": null,
          "metadata": {}
        }
    status:
      code: 200
      message: OK
# end of exchange
- request:
    method: POST
    uri: http://127.0.0.1:44827/v1/responses
    body: |
      {
        "model": "gpt-4o-mini",
        "input": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          },
          {
            "id": "fc_c6c5dae633a7cb643433fcdce41abaad7a008bf264ce3812c5",
            "type": "function_call",
            "status": "completed",
            "arguments": "{\"city\":\"東京\"}",
            "call_id": "call_c31844vY0E1Htc50ZKdnAwP2",
            "name": "lookup"
          },
          {
            "type": "function_call_output",
            "call_id": "call_c31844vY0E1Htc50ZKdnAwP2",
            "output": "{\"city\": \"\\u6771\\u4eac\", \"sky\": \"rain\"}"
          }
        ],
        "tools": [
          {
            "type": "function",
            "strict": false,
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
        ]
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
      - req_8d59907fcac03532716cc4f381ca9734
    body:
      string: |
        {
          "id": "resp_67ebd206350afd24b44e5d03fc0b552baddd055776eea2767d",
          "object": "response",
          "created_at": 1798303432,
          "status": "completed",
          "background": false,
          "billing": {
            "payer": "developer"
          },
          "completed_at": 1798303432,
          "error": null,
          "frequency_penalty": 0.0,
          "incomplete_details": null,
          "instructions": null,
          "max_output_tokens": null,
          "max_tool_calls": null,
          "model": "gpt-4o-mini",
          "moderation": null,
          "output": [
            {
              "id": "msg_70ed3f3b0fd51c45bff2ee93b011065a7c2c6a33ccf37713b9",
              "type": "message",
              "status": "completed",
              "content": [
                {
                  "type": "output_text",
                  "annotations": [],
                  "logprobs": [],
                  "text": "Rain in 東京 🌧"
                }
              ],
              "role": "assistant"
            }
          ],
          "parallel_tool_calls": true,
          "presence_penalty": 0.0,
          "previous_response_id": null,
          "prompt_cache_key": null,
          "prompt_cache_retention": null,
          "reasoning": {
            "effort": null,
            "summary": null
          },
          "safety_identifier": null,
          "service_tier": "default",
          "store": true,
          "temperature": 1.0,
          "text": {
            "format": {
              "type": "text"
            },
            "verbosity": "medium"
          },
          "tool_choice": "auto",
          "tool_usage": {
            "image_gen": {
              "input_tokens": 0,
              "input_tokens_details": {
                "image_tokens": 0,
                "text_tokens": 0
              },
              "output_tokens": 0,
              "output_tokens_details": {
                "image_tokens": 0,
                "text_tokens": 0
              },
              "total_tokens": 0
            },
            "web_search": {
              "num_requests": 0
            }
          },
          "tools": [
            {
              "type": "function",
              "description": null,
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
              },
              "strict": false
            }
          ],
          "top_logprobs": 0,
          "top_p": 1.0,
          "truncation": "disabled",
          "usage": {
            "input_tokens": 69,
            "input_tokens_details": {
              "cache_write_tokens": 0,
              "cached_tokens": 0
            },
            "output_tokens": 4,
            "output_tokens_details": {
              "reasoning_tokens": 0
            },
            "total_tokens": 73
          },
          "user": null,
          "metadata": {}
        }
    status:
      code: 200
      message: OK
# end of exchange
