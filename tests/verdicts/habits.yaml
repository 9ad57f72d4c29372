# The verdict of each drill on each correct loop of tests/support/habits.py: ok, skipped, or its
# findings, with a ? after a warning. `Loop` has every drill. Another loop has only those in which
# it differs from its base class. Written by `python dev.py pin`; read the diff before you commit.
Loop:
  single_call: ok
  endless_calls: ok
  endless_handoffs: skipped
  never_satisfied: skipped
  two_rounds: ok
  text_then_call: ok
  long_chain: ok
  wide_chain: ok
  prompt_cache: skipped
  every_tool: skipped
  parallel_calls: ok
  same_tool_twice: ok
  handoff_beside_call: skipped
  awkward_text: ok
  literal_strings: ok
  long_arguments: ok
  unicode_answer: ok
  cut_off_answer: ok
  side_empty_answer: skipped
  side_cut_off: skipped
  side_refusal: skipped
  read_write_read: ok
  no_arguments: ok
  late_overflow: ok
  retry_after_break: skipped
  cut_off: ok
  cut_off_repairable: ok
  empty_string: ok
  not_an_object: ok
  missing_required: ok
  extra_key: ok
  outside_enum: ok
  unknown_tool: ok
  one_bad_call: ok
  one_unknown_call: ok
  text_with_calls: ok
  line_separator: skipped
  empty_answer: ok
  reasoning_only: ok
  refusal: ok
  content_filter: ok
  same_call_forever: ok
  tiny_chunks: skipped
  split_utf8: skipped
  keep_alive: skipped
  finish_stop: ok
  empty_chunks: skipped
  stream_cut: skipped
  stream_abort: skipped
  stream_error: skipped
  rate_limit: ok
  retry_after: skipped
  server_error: ok
  invalid_content: ok
  overloaded: ok
  request_too_large: ok
  quota: ok
  no_credits: ok
  bad_key: ok
  context_overflow: ok
  response_failed: skipped
  thinking_unasked: skipped
  redacted_thinking: skipped
  server_tool_use: skipped
  pause_turn: skipped
  malformed_function_call: skipped
  calls_without_ids: skipped
  calls_in_one_chunk: skipped
  cut_off_forever: ok
  unknown_tool_forever: ok
  empty_answer_forever: ok
  refusal_forever: ok
  rate_limit_forever: ok
  server_error_forever: ok
  tool_raises: ok
  tool_slow: ok
  tool_returns_none: ok
  tool_returns_zero: ok
  tool_returns_object: ok
  tool_returns_error_key: ok
  mcp_is_error: skipped
  mcp_several_blocks: skipped
  mcp_image: skipped
  mcp_no_content: skipped
  mcp_protocol_error: skipped
  mcp_server_dies: skipped
  second_turn: skipped
  turn_after_long_chain: skipped
  turn_after_cap: skipped
  turn_after_error: skipped
  turn_after_bad_call: skipped
  turn_after_empty_answer: skipped
  turn_after_interrupt: skipped
  long_chat: skipped
  two_users: skipped
Responses:
  finish_stop: skipped
Streamed:
  retry_after_break: ok
  line_separator: ok
  tiny_chunks: ok
  split_utf8: ok
  keep_alive: ok
  empty_chunks: ok
  stream_cut: ok
  stream_abort: ok
  stream_error: ok
ReversedResults:
  long_chain: dispatch.result_order?
  wide_chain: dispatch.result_order?
  parallel_calls: dispatch.result_order?
  same_tool_twice: dispatch.result_order?
  late_overflow: dispatch.result_order?
  tool_slow: dispatch.result_order?
ReprResults: {}
WrappedResults: {}
ResultsAsParts: {}
Threads: {}
WrapsUpWithoutTools: {}
WrapsUpFromATranscript: {}
LastRoundForbidsTools: {}
ChangingSystemPrompt: {}
NudgesAfterResults: {}
PassingReminder: {}
TrimsWholeRounds:
  endless_calls: chain.history_lost?
  long_chain: chain.history_lost?
  wide_chain: chain.history_lost?
  literal_strings: chain.history_lost?
ShortensOldResults:
  wide_chain: dispatch.result_not_sent? dispatch.result_not_sent?
RewritesArguments: {}
OwnIds: {}
ForcesFirstCall: {}
RequiresFirstCall: {}
OneCallAtATime:
  parallel_calls: skipped
  same_tool_twice: skipped
  one_bad_call: skipped
  one_unknown_call: skipped
  tool_slow: skipped
TitlesTheChat:
  side_empty_answer: ok
  side_cut_off: ok
  side_refusal: ok
FormatsTheAnswer:
  side_empty_answer: ok
  side_cut_off: ok
  side_refusal: ok
RetriesByItself: {}
AsksAgainWhenEmpty: {}
ApologisesForErrors: {}
StopsOnRepeats: {}
BudgetOfCalls: {}
CachesResults:
  read_write_read: dispatch.stale_result?
TwoRounds:
  read_write_read: skipped
StreamedResponses:
  retry_after_break: ok
  line_separator: ok
  tiny_chunks: ok
  split_utf8: ok
  keep_alive: ok
  stream_cut: ok
  stream_abort: ok
  stream_error: ok
  response_failed: ok
ChainedResponses: {}
UnstoredResponses: {}
ReferringResponses: {}
LegacyWindow:
  endless_calls: chain.history_lost?
  long_chain: chain.history_lost?
  wide_chain: chain.history_lost?
  parallel_calls: skipped
  same_tool_twice: skipped
  literal_strings: chain.history_lost?
  one_bad_call: skipped
  one_unknown_call: skipped
  tool_slow: skipped
AllInProse:
  single_call: dispatch.result_in_prompt?
ToolsThatAskTheModel:
  side_empty_answer: ok
  side_cut_off: ok
  side_refusal: ok
TwoConversations: {}
ThreeCallsAtMost: {}
AlwaysTheSame:
  tool_raises: skipped
  tool_slow: skipped
  tool_returns_none: skipped
  tool_returns_zero: skipped
  tool_returns_object: skipped
  tool_returns_error_key: skipped
TellsTheTime:
  tool_raises: skipped
  tool_slow: skipped
  tool_returns_none: skipped
  tool_returns_zero: skipped
  tool_returns_object: skipped
  tool_returns_error_key: skipped
ListsAllSoFar:
  missing_required: arguments.ran_on_bad_input? arguments.ran_on_bad_input?
  tool_raises: skipped
  tool_slow: skipped
  tool_returns_none: skipped
  tool_returns_zero: skipped
  tool_returns_object: skipped
  tool_returns_error_key: skipped
ReturnsThePrevious:
  tool_raises: skipped
  tool_slow: skipped
  tool_returns_none: skipped
  tool_returns_zero: skipped
  tool_returns_object: skipped
  tool_returns_error_key: skipped
