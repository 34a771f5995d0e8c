# One machine, with embedded Spark. Every value here is the default; copy the file and change what you need.
warehouse: warehouse
sentiment:
  model: default
  vote: agree
transitions:
  rule: judged
