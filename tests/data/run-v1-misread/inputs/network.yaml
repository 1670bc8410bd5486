version: 1
horizon: 3
defaults: {capacity: 60, holding_cost: 0.5}
nodes:
  plant: {initial: 20, unit_cost: 1}
  shop: {initial: 10, price: 9, backlog_cost: 2, demand: {csv: sales.csv, column: units}}
edges:
  - {from: outside, to: plant, lead_time: 3}
  - {from: plant, to: shop, lead_time: 1, late_prob: 0.1}
