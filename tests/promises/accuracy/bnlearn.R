# Writes bnlearn.csv: each variable's blanket by Inter-IAMB, and the mi test of each other variable
# given the rest of that blanket. From the repository's root:
#
#   python -m tests.promises.accuracy.network \
#     | Rscript tests/promises/accuracy/bnlearn.R > tests/promises/accuracy/bnlearn.csv
library(bnlearn)

records <- read.csv(file("stdin"), colClasses = "factor")
cat("# bnlearn", format(packageVersion("bnlearn")), "\n")
cat("target,feature,selected,g2,df,p\n")
for (target in names(records)) {
  blanket <- learn.mb(records, target, method = "inter.iamb", test = "mi", alpha = 0.05)
  for (feature in setdiff(names(records), target)) {
    given <- setdiff(blanket, feature)
    test <- if (length(given)) {
      ci.test(feature, target, given, data = records, test = "mi")
    } else {
      ci.test(feature, target, data = records, test = "mi")
    }
    cat(sprintf("%s,%s,%d,%.6f,%d,%.6e\n", target, feature, feature %in% blanket,
                test$statistic, test$parameter, test$p.value))
  }
}
