# Rscript diffcyt.R FOLDER: the p-values of diffcyt's two default methods for the studies there, one a line.
suppressMessages(library(edgeR))
setwd(commandArgs(trailingOnly = TRUE)[1])
read <- function(name) as.matrix(read.csv(paste0(name, ".csv"), header = FALSE))
design <- read("design")
contrast <- t(read("contrast"))
subjects <- if (file.exists("subjects.csv")) read("subjects")[, 1]
studies <- function(name) lapply(asplit(read(name), 1), matrix, ncol = nrow(design), byrow = TRUE)

# testDA_edgeR has no random effect, so subjects are a fixed one where that leaves the contrast an estimate.
with_subjects <- design
if (!is.null(subjects) && qr(cbind(design %*% qr.Q(qr(contrast), complete = TRUE)[, -seq_len(ncol(contrast))], model.matrix(~ factor(subjects))))$rank + ncol(contrast) ==
    qr(cbind(design, model.matrix(~ factor(subjects))))$rank) {
  both <- cbind(design, model.matrix(~ factor(subjects)))
  with_subjects <- both[, sort(qr(both)$pivot[seq_len(qr(both)$rank)])]
}
padded <- rbind(contrast, matrix(0, ncol(with_subjects) - ncol(design), ncol(contrast)))
abundance <- sapply(studies("counts"), function(counts) {
  is_kept <- rowSums(counts >= 3) >= ncol(counts) / 2
  counts <- estimateDisp(DGEList(counts[is_kept, ]), with_subjects, trend.method = "none")
  replace(rep(NA, length(is_kept)), is_kept, glmLRT(glmFit(counts, with_subjects), contrast = padded)$table$PValue)
})

# testDS_limma weighs a sample by its cells, and takes subjects as `block_id`.
state <- mapply(function(medians, cells) {
  is_kept <- rowSums(cells >= 3) >= ncol(cells) / 2
  medians <- replace(medians, cells == 0, NA)[is_kept, ]
  weights <- pmax(cells[is_kept, ], 1)
  correlation <- if (!is.null(subjects)) duplicateCorrelation(medians, design, block = subjects)$consensus.correlation
  fit <- lmFit(medians, design, weights = weights, block = subjects, correlation = correlation)
  replace(rep(NA, length(is_kept)), is_kept, eBayes(contrasts.fit(fit, contrast), trend = TRUE)$F.p.value)
}, studies("medians"), studies("cells"))

write.table(t(abundance), "abundance.csv", sep = ",", row.names = FALSE, col.names = FALSE)
write.table(t(state), "state.csv", sep = ",", row.names = FALSE, col.names = FALSE)
