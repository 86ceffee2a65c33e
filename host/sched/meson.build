library_sources += files('compaction.c', 'depth.c', 'epoch.c', 'rebalance.c', 'scaling.c')
scheduler_sources = files('policy.c', 'scheduler.c', 'scheduler_rule.c')
library_sources += scheduler_sources
library_sources += files('scheduler_inspection.c')
