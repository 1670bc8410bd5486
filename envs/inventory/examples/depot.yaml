# A plant, a depot and three shops, with late deliveries, a second supplier and lost sales.
horizon: 52
defaults: {capacity: 200, holding_cost: 0.5}
nodes:
  plant: {capacity: 600, initial: 120, unit_cost: 2.0, holding_cost: 0.1}
  depot: {capacity: 400, initial: 80, unit_cost: 0.3, holding_cost: 0.2}
  high_street: {initial: 35, price: 9, backlog_cost: 2.5, demand: {poisson: 12}}
  station:
    initial: 35
    price: 10
    backlog_cost: 4
    unmet: lost
    demand: {negative_binomial: {mean: 9, sd: 5}}
  online: {initial: 50, price: 8, backlog_cost: 1.5, demand: {normal: {mean: 15, sd: 4}}}
edges:
  - {from: outside, to: plant, lead_time: 3}
  - {from: plant, to: depot, lead_time: 2, late_prob: 0.1}
  - {from: depot, to: high_street, lead_time: 1}
  - {from: depot, to: station, lead_time: 1}
  - {from: depot, to: online, lead_time: 1, share: 3}
  - {from: plant, to: online, lead_time: 2, share: 1}
