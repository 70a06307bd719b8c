# Arguments: a table, a formula, a family and the grouping columns. Fits once for each line of input, and answers with
# one line: the name and the estimate of each scale, separated by tabs.
library(lme4)
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
formula <- as.formula(arguments[2])
family <- arguments[3]
for (group in arguments[-(1:3)]) data[[group]] <- factor(data[[group]])

input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  fit <- if (family == "gaussian") lmer(formula, data) else glmer(formula, data, family)
  scales <- if (family == "gaussian") c(sigma = sigma(fit))
  covariances <- VarCorr(fit)
  for (group in names(covariances)) {
    sds <- attr(covariances[[group]], "stddev")
    scales[sprintf("sd(%s | %s)", sub("(Intercept)", "Intercept", names(sds), fixed = TRUE), group)] <- sds
  }
  writeLines(paste(names(scales), scales, sep = "\t", collapse = "\t"))
  flush(stdout())
}
