"""Rules that the lifecycle applies: quorums, escalation, grants, pauses and repeated denials."""
