# Rscript oracles.R FOLDER: tests the last column of design.csv, and writes tests.csv.
suppressMessages(library(edgeR))
setwd(commandArgs(trailingOnly = TRUE)[1])
read <- function(name) as.matrix(read.csv(paste0(name, ".csv"), header = FALSE))
design <- read("design")
tested <- ncol(design)
subjects <- if (file.exists("subjects.csv")) read("subjects")[, 1]

if (file.exists("counts.csv")) {
  # edgeR's quasi-likelihood workflow, with the samples' cells as library sizes, as diffcyt has them.
  counts <- estimateDisp(DGEList(read("counts")), design, trend.method = "none")
  fit <- glmQLFit(counts, design, abundance.trend = FALSE)
  tests <- glmQLFTest(fit, coef = tested)$table
  tests <- data.frame(effect = tests$logFC, p = tests$PValue)
} else if (file.exists("medians.csv")) {
  medians <- read("medians")
  weights <- read("weights")
  correlation <- if (!is.null(subjects)) duplicateCorrelation(medians, design, block = subjects)$consensus.correlation
  fit <- eBayes(lmFit(medians, design, weights = weights, block = subjects, correlation = correlation))
  tests <- topTable(fit, coef = tested, number = Inf, sort.by = "none", confint = TRUE)
  tests <- with(tests, data.frame(effect = logFC, ci_low = CI.L, ci_high = CI.R, p = P.Value, q = adj.P.Val))
  tests$correlation <- correlation
} else {
  fit <- lm(read("response") ~ 0 + design)
  tests <- clubSandwich::coef_test(fit, vcov = "CR2", cluster = subjects)[tested, c("SE", "df_Satt")]
}
write.csv(as.data.frame(tests), "tests.csv", row.names = FALSE)
