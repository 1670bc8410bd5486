# One shop whose unserved customers leave, from Zipkin's "Old and new methods for lost-sales
# inventory systems" (2008). The best possible policy costs 6.84 a period.
horizon: 200
nodes:
  shop: {capacity: 100, initial: 25, holding_cost: 1, backlog_cost: 9, unmet: lost, demand: {poisson: 5}}
edges:
  - {from: outside, to: shop, lead_time: 4}
