# Two shops whose weekly sales peak in summer. The history is synthetic: eight years of Poisson
# draws around a yearly wave. The last two years are kept for evaluation.
horizon: 52
defaults: {capacity: 200, holding_cost: 0.5}
nodes:
  plant: {capacity: 600, initial: 120, unit_cost: 2.0, holding_cost: 0.1}
  depot: {capacity: 400, initial: 90, unit_cost: 0.3, holding_cost: 0.2}
  shop_a:
    initial: 40
    price: 9
    backlog_cost: 2.5
    demand: {csv: seasonal.csv, column: shop_a, holdout: 0.25}
  shop_b:
    initial: 40
    price: 9
    backlog_cost: 4
    unmet: lost
    demand: {csv: seasonal.csv, column: shop_b, holdout: 0.25}
edges:
  - {from: outside, to: plant, lead_time: 3}
  - {from: plant, to: depot, lead_time: 2, late_prob: 0.1}
  - {from: depot, to: shop_a, lead_time: 1}
  - {from: depot, to: shop_b, lead_time: 1}
