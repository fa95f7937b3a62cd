# Rscript oracles.R FOLDER: tests the second column of design.csv, and writes tests.csv.
suppressMessages(library(edgeR))
setwd(commandArgs(trailingOnly = TRUE)[1])
read <- function(name) as.matrix(read.csv(paste0(name, ".csv"), header = FALSE))
design <- read("design")

if (file.exists("counts.csv")) {
  # edgeR's quasi-likelihood workflow, with the samples' cells as library sizes, as diffcyt has them.
  counts <- estimateDisp(DGEList(read("counts")), design, trend.method = "none")
  fit <- glmQLFit(counts, design, abundance.trend = FALSE)
  tests <- glmQLFTest(fit, coef = 2)$table
  tests <- data.frame(effect = tests$logFC, p = tests$PValue)
} else {
  fit <- eBayes(lmFit(read("medians"), design, weights = read("weights")))
  tests <- topTable(fit, coef = 2, number = Inf, sort.by = "none", confint = TRUE)
  tests <- with(tests, data.frame(effect = logFC, ci_low = CI.L, ci_high = CI.R, p = P.Value, q = adj.P.Val))
}
write.csv(tests, "tests.csv", row.names = FALSE)
