"""What is asked of a compiled model and its solution. Nothing here prints or reads a file.

- `answer`: the record of a model with a solver's result, which every report and analysis starts from.
- `solving`: calls the solvers, and words their failures in the model's names.
- `thresholds`: decides a yes-or-no objective from the bounds.
- `lookup`: from the names that people use to state numbers, and back.
- `policies`: a policy from a rule, a function or rows of actions. `lotteries`: names for its random choices.
- `gaps`: what a policy loses against the optimum. `trees/`: small decision trees that lose little.
- `explaining`: the Bellman equation at one state. `measures`: each `track`, and the time in each state.
- `simulation`: runs made by `samplers`, added up in `returns`, and summarised in `estimates`.
- `panels`: a simulation's every step. `distributions`: the states' shares at each time, moved on by `chains`.
- `shapes`: arrays with an axis for each variable. `arguments`: the actions' parameters as columns.
- `fitting`: the likeliest parameters for observed choices. `fitted`: the shares that they predict.
- `sweeps`: the record of a sweep. `changes`: where its policies differ.
"""
