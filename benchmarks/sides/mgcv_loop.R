# Arguments: a table and a call of gam() on `data`. Fits once for each line of input, and answers with the total edf.
library(mgcv)
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
call <- str2lang(arguments[2])

input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  writeLines(paste("edf", sum(eval(call)$edf), sep = "\t"))
  flush(stdout())
}
