"""What is asked of a compiled model and its solution. Nothing here prints or reads a file.

Solving:

- `answer`: the record of a model with a solver's result, which every report and analysis starts from.
- `solving`: calls the solvers, and words their failures in the model's names. `deadlines`: the best in a given time.
- `thresholds`: decides a yes-or-no objective from the bounds. `steps`: a method's iterations, one at a time.
- `constraints`: solves with `subject to` lines, whose results are `limits`. `frontier`: the trade-off with a track.
- `hidden`: solves a model with hidden state. `beliefs/` uses its policy.

Names and policies:

- `lookup`: from the names that people use to state numbers, and back.
- `policies`: a policy from a rule, a function or rows of actions. `lotteries`: names for its random choices.
- `shapes`: arrays with an axis for each variable. `arguments`: the actions' parameters as columns.

Questions to a solution:

- `explaining`: the Bellman equation at one state, from its `qvalues`. `gaps`: what a policy loses against the optimum.
- `measures`: each `track`, and the time in each state. `evers`: the chance that something ever holds.
- `distributions`: the states' shares at each time, moved on by `chains`.
- `simulation`: runs made by `samplers`, added up in `returns`, and summarised in `estimates`. `waits` draws how long
  their steps take, and `panels` lists every step.

Searches:

- `tuning`: the best parameters of a rule. `trees/`: small decision trees that lose little.
- `fitting`: the likeliest parameters for observed choices. `fitted`: the shares that they predict.
- `sweeps`: the record of a sweep. `changes`: where its policies differ. `summaries`: the spread of its values.
"""
