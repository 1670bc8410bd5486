# The Python names in the reference of release 0.1.0, by module. They must keep working.
jaxmarl_coop: >
  AutoReset AutoReset.reset AutoReset.step Box Discrete Env Env.num_agents Env.observation_spec
  Env.action_spec Env.max_steps Env.turn_based Env.version Env.reset Env.step Env.observe
  Env.metrics Env.acting Env.legal_actions Env.reset_with Env.step_with Env.standard
  Env.joint_reward Env.render Env.default_view Env.observation_scale Env.view_spec Env.mover
  Env.seat_legal_actions Env.observe_packed Env.unpack Learner Learner.steps_per_update
  Learner.steady_hyper Learner.init Learner.update Learner.policy Learner.warm_start Learner.product
  Learner.score Learner.refresh Learner.facts Learner.resolve_hyper Outcome Outcome.done Policy
  Policy.rests Policy.init_memory Policy.act RandomPolicy UserError check_env evaluate load_belief
  load_policy make resume rollout save_policy train
jaxmarl_coop.adapters.pettingzoo: >
  parallel_env aec_env Parallel Parallel.observation_space Parallel.action_space Parallel.reset
  Parallel.step Parallel.state Parallel.render Turns Turns.observation_space Turns.action_space
  Turns.reset Turns.step Turns.observe Turns.state Turns.render Turns.close
jaxmarl_coop.adapters.jaxmarl: >
  make JaxMarlEnv JaxMarlEnv.name JaxMarlEnv.agent_classes JaxMarlEnv.reset JaxMarlEnv.step
  JaxMarlEnv.step_env JaxMarlEnv.get_obs JaxMarlEnv.get_avail_actions JaxMarlEnv.get_legal_moves
  JaxMarlEnv.get_world_state JaxMarlEnv.render
jaxmarl_coop.adapters.obl: >
  import_policy
jaxmarl_coop.capabilities: >
  Capability Symmetric Symmetric.identity_symmetry Symmetric.draw_symmetry Symmetric.relabel
  Symmetric.true_action FeatureGroups Grouped Grouped.feature_groups PublicPart
  PublicPart.public_start ShowsSecondMove ShowsSecondMove.view_with_second_move
  ShowsSecondMove.show_second_move HidesLastMove HidesLastMove.view_without_last_move PhasedPenalty
  PhasedPenalty.penalty Labelled Labelled.label_shapes Labelled.labels GlobalState
  GlobalState.global_state_spec GlobalState.global_state GlobalState.global_state_packed
  GlobalState.unpack_global_state Redraws Redraws.unseen Redraws.with_unseen Redraws.hides_unseen
  Redraws.without_time_limit Recorded Recorded.read_records Dealt Dealt.cards_drawn Diagnosed
  Diagnosed.action_names Diagnosed.diagnose Solved Solved.optimum Graph Graph.edges Calibrated
  Calibrated.calibration ReadsFiles ReadsFiles.self_contained ReadsFiles.file_copies Itemised
  Itemised.seat_names Itemised.items Itemised.item_summary Itemised.plotted_items Sketch Sketched
  Sketched.sketch Fixed Searched Searched.search Conventional Conventional.hand_made
  Conventional.table_partner Conventional.inverted_task Conventional.with_optimal_mask
  Conventional.marginal require
jaxmarl_coop.statistics: >
  standard_error jackknife_error interval Estimate Estimate.of Estimate.text interquartile_mean
  pooled_interquartile_mean probability_of_improvement stratified_bootstrap
jaxmarl_coop.learner: >
  Learner Learner.steps_per_update Learner.steady_hyper Learner.init Learner.update Learner.policy
  Learner.warm_start Learner.product Learner.score Learner.refresh Learner.facts
  Learner.resolve_hyper
jaxmarl_coop.settings: >
  setting with_defaults check_settings from_values user_path with_absolute_paths read_setting
  declared values_of spell traced_values
jaxmarl_coop.network_policy: >
  NetworkPolicy NetworkPolicy.consider
jaxmarl_coop.parallel: >
  DeviceAxis DeviceAxis.size DeviceAxis.index DeviceAxis.share DeviceAxis.mean DeviceAxis.split_work
  DeviceAxis.weights DeviceAxis.max DeviceAxis.min
jaxmarl_coop.losses: >
  dueling_q legal_argmax q_of double_q_value boltzmann_value project_distribution clipped_surrogate
  clipped_value_loss kl_weight_factor slot_cross_entropy legal_surprise masked_mean
  sequence_priority
jaxmarl_coop.returns: >
  n_step_returns lambda_returns vtrace add_backwards
jaxmarl_coop.replay: >
  Replay Sample init add sample reprioritize largest_weight largest_priority
jaxmarl_coop.exploration: >
  epsilon_ladder temperature_ladder boltzmann epsilon_greedy Exploring Exploring.policy gaussian
  into_box
jaxmarl_coop.optimizers: >
  make_optimizer ramp
jaxmarl_coop.precision: >
  products_in layer_product
