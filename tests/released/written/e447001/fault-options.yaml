# Not written by a command: the options of faults that e447001 added, and `runs`.
steps:
  - fault: {name: http, status: 503, message: Later., headers: {retry-after: 0}}
  - fault: {name: stall, seconds: 0.01}
  - {call: lookup, args: {city: Rome}, runs: 1}
  - say: Done
