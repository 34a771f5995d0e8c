# The inputs of the local models. A fine-tuned checkpoint works best with the wording that it was trained on.
comet: "{{ head }} {{ relation }} [GEN]"
# The layout is the one that ACCENT's extractor was trained on. Each turn of the history ends in </UTT>.
extractor: "Extract event1 and event2 from the text where {{ question }} Utterance: {{ history }}{{ response }}"
# The wording of the questions, with their opening above, is upturn's own.
questions:
  xAttr: event2 is how PersonX is seen because of event1.
  xWant: event2 is what PersonX wants after event1.
  xNeed: event2 must be true for event1 to happen.
  xEffect: event2 is what event1 does to PersonX.
  xReact: event2 is how PersonX feels about event1.
  xIntent: event2 is why PersonX brings about event1.
  oWant: event2 is what PersonY wants after event1.
  oReact: event2 is how PersonY feels about event1.
  oEffect: event2 is what event1 does to PersonY.
  HinderedBy: event2 can keep event1 from happening.
  isAfter: event1 happens after event2.
  HasSubEvent: event2 is a part of event1.
