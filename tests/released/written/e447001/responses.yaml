version: 1
metadata:
  tooldrill:
    format: 1
    recorded_at: '2026-12-29T17:01:13+00:00'
    upstream: http://127.0.0.1:40945/v1
    prompt: Weather in 東京?
interactions:
- request:
    method: POST
    uri: http://127.0.0.1:40945/v1/responses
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
      x-request-id:
      - req_a9e714994e29ed49e541057bef8c9091
      openai-version:
      - '2020-10-01'
    body:
      string: |
        {
          "id": "resp_41bf4bece8c6f4906f1db55be3426eeb3f091a77e32e270fd2",
          "object": "response",
          "created_at": 1798563673,
          "status": "completed",
          "background": false,
          "billing": {
            "payer": "developer"
          },
          "completed_at": 1798563673,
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
              "id": "fc_92739cf7adca2ec3ff360d6216794623a35884d022d4393fa3",
              "type": "function_call",
              "status": "completed",
              "arguments": "{\"city\":\"東京\"}",
              "call_id": "call_1636103J1gbwtBUDi1hlkkUq",
              "name": "lookup"
            }
          ],
          "parallel_tool_calls": true,
          "presence_penalty": 0.0,
          "previous_response_id": null,
          "prompt_cache_key": null,
          "prompt_cache_retention": null,
          "reasoning": {
            "summary": null,
            "effort": null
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
    uri: http://127.0.0.1:40945/v1/responses
    body: |
      {
        "model": "gpt-4o-mini",
        "input": [
          {
            "role": "user",
            "content": "Weather in 東京?"
          },
          {
            "id": "fc_92739cf7adca2ec3ff360d6216794623a35884d022d4393fa3",
            "type": "function_call",
            "status": "completed",
            "arguments": "{\"city\":\"東京\"}",
            "call_id": "call_1636103J1gbwtBUDi1hlkkUq",
            "name": "lookup"
          },
          {
            "type": "function_call_output",
            "call_id": "call_1636103J1gbwtBUDi1hlkkUq",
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
      x-request-id:
      - req_71278cfb7635b2b57a9218c935a10df3
      openai-version:
      - '2020-10-01'
    body:
      string: |
        {
          "id": "resp_3f4189875d6b024943d48c305b2f16f9addb4d657b6b5394e1",
          "object": "response",
          "created_at": 1798563673,
          "status": "completed",
          "background": false,
          "billing": {
            "payer": "developer"
          },
          "completed_at": 1798563673,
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
              "id": "msg_8f60edb855d8e3666f51c06a52597dd8682c13ec632769b703",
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
            "summary": null,
            "effort": null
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
