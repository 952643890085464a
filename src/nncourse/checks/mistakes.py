"""Mistakes that recur across exercises. `MISTAKE.saying("…")` rewords one for its place."""

from nncourse.checks.failure import Mistake

# In any function
EXAMPLE_NUMBERS_USED = Mistake(
    "example-numbers-used", "Your function uses the example's numbers. Use its arguments."
)
ARGUMENT_IGNORED = Mistake("argument-ignored", "One of the arguments is never used.")
RESULTS_SWAPPED = Mistake("results-swapped", "The results are right, but in another order.")
SHAPE_LOST = Mistake("shape-lost", "The result has been flattened. Keep the input's shape.")
TIE_BROKEN_WRONGLY = Mistake("tie-broken-wrongly", "Read again what happens in a tie.")
BOUNDARY_EXCLUDED = Mistake("boundary-excluded", "A value exactly on the limit counts too.")
ANY_ALL_CONFUSED = Mistake("any-all-confused", "Must this hold for one entry, or for all of them?")
ABSOLUTE_VALUE_LOST = Mistake(
    "absolute-value-lost", "Take the size of each difference, without its sign."
)
MEAN_LOST = Mistake("mean-lost", "That is the total. Divide by the number of rows.")
FACTOR_2_LOST = Mistake("factor-2-lost", "Your result is out by a factor of 2.")

# In a network
BIAS_LEFT_OUT = Mistake("bias-left-out", "A bias is never added.")
ACTIVATION_LEFT_OUT = Mistake(
    "activation-left-out", "Those are the weighted sums. The activation is never applied."
)
WEIGHTS_TRANSPOSED = Mistake(
    "weights-transposed", "The weights are the wrong way round: each column belongs to one unit."
)
TWO_INPUTS_ONLY = Mistake("two-inputs-only", "Only two inputs are used. There may be any number.")
DEPTH_ASSUMED = Mistake("depth-assumed", "The network may have any number of layers.")
EXPONENT_SIGN = Mistake("exponent-sign", "Check the sign in the exponent.")
EXP_OVERFLOW = Mistake(
    "exp-overflow", "The exponential of a large input overflows, and your result becomes NaN."
)
VALUE_NOT_SLOPE = Mistake("value-not-slope", "That is the activation itself, not its slope.")
DERIVATIVE_OF_OUTPUT = Mistake(
    "derivative-of-output",
    "The slope is taken at the wrong value. Check what goes into it.",
)
STEP_UPHILL = Mistake("step-uphill", "The gradient points uphill, and you step along it.")

# In an experiment
FITTED_ON_TEST_ROWS = Mistake(
    "fitted-on-test-rows", "The model has seen the test rows. Keep them out of `fit`."
)
TRAIN_TEST_SWAPPED = Mistake(
    "train-test-swapped", "The model was fitted to the test rows. Only score on them."
)
TRAIN_SCORE_AS_TEST = Mistake(
    "train-score-as-test", "That is the score on the training rows, not on the test rows."
)
TEST_SCORE_AS_TRAIN = Mistake(
    "test-score-as-train", "That is the score on the test rows, not on the training rows."
)
R2_ARGUMENTS_SWAPPED = Mistake("r2-arguments-swapped", "`r2_score` takes the true values first.")
ONE_MODEL_REUSED = Mistake(
    "one-model-reused",
    "The same model object stands in more than one place of your result. Each run needs a new "
    "model, and a place of its own.",
)
GRID_NOT_FOLLOWED = Mistake(
    "grid-not-followed", "Return one entry for each value that you are given, under that value."
)
PREPROCESSOR_LEFT_OUT = Mistake(
    "preprocessor-left-out", "The model must be a Pipeline: the preprocessor, then the estimator."
)
ERROR_RATE_AS_ACCURACY = Mistake(
    "error-rate-as-accuracy", "That is the share of rows that are wrong."
)
WRONG_CLASS_COLUMN = Mistake("wrong-class-column", "That is class 0's probability, not class 1's.")
AUC_OF_LABELS = Mistake("auc-of-labels", "That AUC ranks the predicted labels. Rank the risks.")
