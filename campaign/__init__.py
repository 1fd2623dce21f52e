"""The fault campaign: real processes under real faults, judged by a checker that trusts none."""
