"""From probabilities to verdicts: class weights, costs, a false-alarm budget and abstention."""
