# How often lme4's intervals hold the truth, over the tables on standard input.
# A unit's variance is the sum of its conditional variances and the intercept's.
suppressMessages(library(lme4))

covered <- function(rows) {
  fit <- suppressMessages(suppressWarnings(lmer(as.formula(commandArgs(TRUE)), rows)))
  effects <- ranef(fit)
  units <- rows[!duplicated(rows$unit), ]
  centre <- fixef(fit)[1]
  variance <- vcov(fit)[1, 1]
  for (name in intersect(names(effects), c("unit", "group"))) {
    at <- match(units[[name]], rownames(effects[[name]]))
    centre <- centre + effects[[name]][at, 1]
    variance <- variance + attr(effects[[name]], "postVar")[1, 1, at]
  }
  mean(abs(centre - units$truth) < 1.96 * sqrt(variance))
}

rows <- read.csv(file("stdin"))
cat(mean(sapply(split(rows, rows$table), covered)))
