# CTest reads this. That test dates every reading, which a daemon short of processor time would fail.
set_tests_properties(Chaos.EveryScrapeStaysValidTruthfulAndBounded PROPERTIES RUN_SERIAL ON)
