# Three stages in a row. Echelon base-stock levels are optimal here, and cost 21.3 a period.
horizon: 200
defaults: {capacity: 400}
nodes:
  top: {initial: 100, holding_cost: 0.2}
  middle: {initial: 50, holding_cost: 0.4}
  shop: {initial: 120, holding_cost: 0.7, backlog_cost: 3.712, demand: {normal: {mean: 50, sd: 10}}}
edges:
  - {from: outside, to: top, lead_time: 2}
  - {from: top, to: middle, lead_time: 1}
  - {from: middle, to: shop, lead_time: 1}
