"""A package, so that Playwright and its event loop end before any other folder's tests begin."""
