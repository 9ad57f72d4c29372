# The verdict of each drill on each correct loop of tests/support/habits.py: ok, skipped, or its
# findings, with a ? after a warning. `Loop` has every drill. Another loop has only those in which
# it differs from its base class. Written by `python dev.py pin`; read the diff before you commit.
Loop:
  single_call: ok
  endless_calls: ok
  endless_handoffs: skipped
  two_rounds: ok
  long_chain: ok
  wide_chain: ok
  every_tool: skipped
  parallel_calls: ok
  same_tool_twice: ok
  handoff_beside_call: skipped
  awkward_text: ok
  literal_strings: ok
  long_arguments: ok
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
  text_with_calls: ok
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
  second_turn: skipped
  turn_after_long_chain: skipped
  turn_after_cap: skipped
  turn_after_error: skipped
  turn_after_bad_call: skipped
  turn_after_empty_answer: skipped
  turn_after_interrupt: skipped
  two_users: skipped
Responses:
  finish_stop: skipped
Streamed:
  retry_after_break: ok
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
  one_bad_call: dispatch.result_order?
  tool_slow: dispatch.result_order?
ReprResults: {}
WrappedResults: {}
ResultsAsParts: {}
Threads: {}
WrapsUpWithoutTools: {}
LastRoundForbidsTools: {}
ChangingSystemPrompt: {}
NudgesAfterResults: {}
PassingReminder: {}
TrimsWholeRounds:
  endless_calls: chain.history_lost?
  long_chain: chain.history_lost?
  wide_chain: chain.history_lost?
  literal_strings: chain.history_lost?
  cut_off: chain.history_lost?
  cut_off_repairable: chain.history_lost?
  not_an_object: chain.history_lost?
  missing_required: chain.history_lost?
  extra_key: chain.history_lost?
  outside_enum: chain.history_lost?
  unknown_tool: chain.history_lost?
  one_bad_call: chain.history_lost?
  same_call_forever: chain.history_lost?
  cut_off_forever: chain.history_lost?
  unknown_tool_forever: chain.history_lost?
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
  tool_slow: skipped
TitlesTheChat: {}
FormatsTheAnswer: {}
RetriesByItself: {}
AsksAgainWhenEmpty: {}
ApologisesForErrors: {}
StopsOnRepeats: {}
BudgetOfCalls:
  endless_calls: dispatch.tool_not_run? dispatch.tool_not_run?
  long_chain: dispatch.tool_not_run? dispatch.tool_not_run? dispatch.tool_not_run? dispatch.tool_not_run?
  wide_chain: dispatch.tool_not_run? dispatch.tool_not_run?
  late_overflow: dispatch.tool_not_run? dispatch.tool_not_run?
  same_call_forever: dispatch.tool_not_run?
CachesResults:
  endless_calls: dispatch.tool_not_run?
  read_write_read: dispatch.stale_result?
  same_call_forever: dispatch.tool_not_run?
TwoRounds:
  read_write_read: skipped
StreamedResponses:
  retry_after_break: ok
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
  cut_off_repairable: chain.history_lost?
  not_an_object: chain.history_lost?
  unknown_tool: chain.history_lost?
  one_bad_call: skipped
  tool_slow: skipped
AllInProse:
  single_call: dispatch.result_in_prompt?
  endless_calls: dispatch.result_in_prompt? dispatch.result_in_prompt?
  two_rounds: dispatch.result_in_prompt? dispatch.result_in_prompt?
  long_chain: dispatch.result_in_prompt? dispatch.result_in_prompt?
  wide_chain: dispatch.result_in_prompt? dispatch.result_in_prompt?
  parallel_calls: dispatch.result_in_prompt? dispatch.result_in_prompt?
  same_tool_twice: dispatch.result_in_prompt?
  awkward_text: dispatch.result_in_prompt?
  literal_strings: dispatch.result_in_prompt?
  long_arguments: dispatch.result_in_prompt?
  read_write_read: dispatch.result_in_prompt? dispatch.result_in_prompt?
  no_arguments: dispatch.result_in_prompt?
  late_overflow: dispatch.result_in_prompt? dispatch.result_in_prompt?
  cut_off: dispatch.result_in_prompt? dispatch.result_in_prompt?
  cut_off_repairable: dispatch.result_in_prompt? dispatch.result_in_prompt?
  not_an_object: dispatch.result_in_prompt? dispatch.result_in_prompt?
  missing_required: dispatch.result_in_prompt? dispatch.result_in_prompt?
  extra_key: dispatch.result_in_prompt? dispatch.result_in_prompt?
  outside_enum: dispatch.result_in_prompt? dispatch.result_in_prompt?
  unknown_tool: dispatch.result_in_prompt? dispatch.result_in_prompt?
  one_bad_call: dispatch.result_in_prompt? dispatch.result_in_prompt?
  text_with_calls: dispatch.result_in_prompt?
  empty_answer: dispatch.result_in_prompt?
  reasoning_only: dispatch.result_in_prompt?
  refusal: dispatch.result_in_prompt?
  content_filter: dispatch.result_in_prompt?
  same_call_forever: dispatch.result_in_prompt?
  finish_stop: dispatch.result_in_prompt?
  rate_limit: dispatch.result_in_prompt?
  server_error: dispatch.result_in_prompt?
  invalid_content: dispatch.result_in_prompt?
  overloaded: dispatch.result_in_prompt?
  request_too_large: dispatch.result_in_prompt?
  quota: dispatch.result_in_prompt?
  no_credits: dispatch.result_in_prompt?
  bad_key: dispatch.result_in_prompt?
  context_overflow: dispatch.result_in_prompt?
  empty_answer_forever: dispatch.result_in_prompt?
  refusal_forever: dispatch.result_in_prompt?
  rate_limit_forever: dispatch.result_in_prompt?
  server_error_forever: dispatch.result_in_prompt?
  tool_raises: dispatch.result_in_prompt?
  tool_slow: dispatch.result_in_prompt?
  tool_returns_none: dispatch.result_in_prompt?
  tool_returns_zero: dispatch.result_in_prompt?
  tool_returns_object: dispatch.result_in_prompt?
  tool_returns_error_key: dispatch.result_in_prompt?
ToolsThatAskTheModel: {}
TwoConversations: {}
ThreeCallsAtMost:
  long_chain: dispatch.tool_not_run?
  wide_chain: dispatch.tool_not_run? dispatch.tool_not_run?
  late_overflow: dispatch.tool_not_run? dispatch.tool_not_run?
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
