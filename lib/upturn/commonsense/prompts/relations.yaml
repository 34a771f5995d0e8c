# What a reply should do, for each ATOMIC relation. {{ responder }} writes the reply; {{ speaker }} spoke last.
# Rankers see these sentences too, so none may name its relation.
xAttr: The reply shows what kind of person {{ responder }} comes across as, given what is being discussed.
xWant: The reply tells what {{ responder }} wants to achieve next.
xNeed: The reply tells what had to be done or be true before the situation under discussion.
xEffect: The reply tells how the situation will affect {{ responder }} afterwards.
xReact: The reply shows how {{ responder }} feels about what is being discussed.
xIntent: The reply tells what {{ responder }} was hoping for before this conversation began.
oWant: The reply tells what {{ speaker }} wants to achieve next.
oReact: The reply shows how {{ speaker }} would feel about what is being discussed.
oEffect: The reply tells how the situation will affect {{ speaker }} afterwards.
HinderedBy: The reply gives a reason why the thing being discussed might not be able to happen.
isAfter: The reply tells of the earlier event that led to the situation being discussed with {{ responder }}.
HasSubEvent: The reply tells of a step, cause or consequence that is part of what is going on.
