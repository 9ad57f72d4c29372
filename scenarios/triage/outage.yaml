prompt: My line at 4 Mill Lane is dead.
steps:
  - call: transfer_to_tech
  - call: check_line
    args: {address: 4 Mill Lane}
    expect: {system: faults on the line, tools: [check_line, book_visit]}
    fault: rate_limit
  - call: book_visit
    args: {address: "${check_line.address}", day: Monday}
  - say: A technician will come on ${book_visit.booked}.
