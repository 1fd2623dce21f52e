PRAGMA application_id = 1398897011;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE audiences (
    call_id TEXT NOT NULL,
    name TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (call_id, name)
);
INSERT INTO "audiences" VALUES('6d99e20429d8c2e1620febfa','ana',0.0);
INSERT INTO "audiences" VALUES('6d99e20429d8c2e1620febfa','group:finance',0.0);
INSERT INTO "audiences" VALUES('4dc127cfc8cedc53a50a7d21','ana',0.0);
INSERT INTO "audiences" VALUES('4dc127cfc8cedc53a50a7d21','group:finance',0.0);
INSERT INTO "audiences" VALUES('5a7ee73d46acd6ce610dfba0','ana',0.0);
INSERT INTO "audiences" VALUES('5a7ee73d46acd6ce610dfba0','group:finance',0.0);
INSERT INTO "audiences" VALUES('933dc70936e0636ed2072acc','ana',0.0);
INSERT INTO "audiences" VALUES('933dc70936e0636ed2072acc','group:finance',0.0);
INSERT INTO "audiences" VALUES('a0c7b1edec4c97e28036f854','group:finance',0.0);
CREATE TABLE calls (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    chat_id TEXT,
    key_scope TEXT,
    state TEXT NOT NULL,
    fingerprint TEXT,
    deadline DOUBLE PRECISION,
    request_id TEXT,
    revision BIGINT NOT NULL,
    entries TEXT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "calls" VALUES(1,'76c3a3825da1ff2231533581','default',NULL,'3a5bb54e988740d3f64d7179801bca3f','succeeded',NULL,NULL,NULL,2,'1 2 ','{"id":"76c3a3825da1ff2231533581","state":"succeeded","version":4,"revision":2,"head":"ec1cb2acdbdaa4c76c47f50f18e6b931df9f06a0f38781907a770d48ca4495ac","createdAt":"2026-12-25T16:17:21.162668Z","endedAt":"2026-12-25T16:17:21.175249Z","agent":"default","name":"transfer","origin":"python","key":"first","fingerprint":"fcf42e663a4f474c9cc2384c0829d15c","aliases":["1222faed7de9fbca88444f3fd3e41e0c2649e1005ed93f380e8f84ff6024b479"],"arguments":{"amount":5,"to":"bob","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"1222faed7de9fbca88444f3fd3e41e0c2649e1005ed93f380e8f84ff6024b479","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"allow","reason":"rule ''small'' allows it","rules":["small"],"expires":86400.0,"policyVersion":"d34f782478859dbe"},"expiresAt":"2026-12-26T16:17:21.162668Z","revalidation":{"result":"passed","checkedAt":"2026-12-25T16:17:21.162668Z","changes":[]},"runId":"6eaca277907d3670734d644b","startedAt":"2026-12-25T16:17:21.162668Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}');
INSERT INTO "calls" VALUES(2,'6d99e20429d8c2e1620febfa','default',NULL,NULL,'succeeded',NULL,NULL,'1b431e10b97c72a9576589c1',4,'3 4 5 6 ','{"id":"6d99e20429d8c2e1620febfa","state":"succeeded","version":5,"revision":4,"head":"42cad9c8dfcc75a6f7f4774a4fa43240ce21eca039eacc31581cbe841316b857","createdAt":"2026-12-25T16:17:21.209633Z","endedAt":"2026-12-25T16:17:21.401743Z","agent":"default","name":"transfer","origin":"python","fingerprint":"3c5670853f9dfad74a0e46d6e7b71af8","aliases":["e37e81de81bf6dcf9abc882c5f2ef9194c47bddd73d4fe60f1d9bdded0f05127","4e13cbbc691b083ebc111f3a2ba0ff3dba512eceeed192ef4a1809a49d3e2a94"],"arguments":{"amount":2000,"to":"bob","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"4e13cbbc691b083ebc111f3a2ba0ff3dba512eceeed192ef4a1809a49d3e2a94","sent":{"amount":2000,"to":"bob","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"originalArguments":{"amount":5000,"to":"bob","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":"1b431e10b97c72a9576589c1","by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.263984Z","authentication":"asserted","inputHash":"4e13cbbc691b083ebc111f3a2ba0ff3dba512eceeed192ef4a1809a49d3e2a94","reason":null,"edited":["amount"],"payload":null,"grant":null,"groups":["finance"],"passkey":null}],"expiresAt":"2036-12-22T16:17:21.209633Z","revalidation":{"result":"passed","checkedAt":"2026-12-25T16:17:21.369864Z","changes":[]},"runId":"b2bc407142c1bdf0603d2a80","startedAt":"2026-12-25T16:17:21.369864Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}');
INSERT INTO "calls" VALUES(3,'4dc127cfc8cedc53a50a7d21','default',NULL,NULL,'denied','a36919a26f7bca8a1ded69df12bd7a8e',NULL,'b2dd2eb1b1816d61171c52cf',2,'7 8 ','{"id":"4dc127cfc8cedc53a50a7d21","state":"denied","version":3,"revision":2,"head":"fb09fadfa73cc68ddc54aef145a778c6e56e21dc752efc5ded1d1e0ae3ad77a9","createdAt":"2026-12-25T16:17:21.406961Z","endedAt":"2026-12-25T16:17:21.429911Z","reason":"unknown payee","by":"ana","agent":"default","name":"transfer","origin":"python","fingerprint":"a36919a26f7bca8a1ded69df12bd7a8e","aliases":["a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b"],"arguments":{"amount":9000,"to":"eve","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":"b2dd2eb1b1816d61171c52cf","by":"ana","verdict":"deny","decidedAt":"2026-12-25T16:17:21.429911Z","authentication":"asserted","inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b","reason":"unknown payee","edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null}],"expiresAt":"2036-12-22T16:17:21.406961Z"}');
INSERT INTO "calls" VALUES(4,'5a7ee73d46acd6ce610dfba0','default',NULL,NULL,'succeeded',NULL,NULL,'9b47bb6b81f047e2adc43af6',4,'9 10 11 12 ','{"id":"5a7ee73d46acd6ce610dfba0","state":"succeeded","version":5,"revision":4,"head":"c329aa5ca8893892be3a0608df9d4937bd350e60a0f0217a485e6980b1926b57","createdAt":"2026-12-25T16:17:21.443098Z","endedAt":"2026-12-25T16:17:21.497785Z","agent":"default","name":"transfer","origin":"python","fingerprint":"be73acc0395e154d1df190dc8d678589","aliases":["2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf"],"arguments":{"amount":3000,"to":"dora","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":"9b47bb6b81f047e2adc43af6","by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.466312Z","authentication":"asserted","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","reason":null,"edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null}],"expiresAt":"2036-12-22T16:17:21.443098Z","revalidation":{"result":"passed","checkedAt":"2026-12-25T16:17:21.477060Z","changes":[]},"runId":"84295c713baaacfb033323b2","startedAt":"2026-12-25T16:17:21.477060Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}');
INSERT INTO "calls" VALUES(5,'933dc70936e0636ed2072acc','default',NULL,NULL,'succeeded',NULL,NULL,NULL,2,'13 14 ','{"id":"933dc70936e0636ed2072acc","state":"succeeded","version":4,"revision":2,"head":"6160cd4f59dcdcde5e5567fab1abe49915452e218e9680fcaa37d7ea703e3853","createdAt":"2026-12-25T16:17:21.505649Z","endedAt":"2026-12-25T16:17:21.522957Z","agent":"default","name":"transfer","origin":"python","fingerprint":"be73acc0395e154d1df190dc8d678589","aliases":["2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf"],"arguments":{"amount":3000,"to":"dora","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":null,"by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.505649Z","authentication":"asserted","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","reason":null,"edited":[],"payload":null,"grant":"b22f7fbf0e7cbbcd7fb33f88","groups":[],"passkey":null}],"expiresAt":"2026-12-25T17:17:21.465759Z","revalidation":{"result":"passed","checkedAt":"2026-12-25T16:17:21.505649Z","changes":[]},"runId":"7e428db84e8bf9e7b3d09793","startedAt":"2026-12-25T16:17:21.505649Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}');
INSERT INTO "calls" VALUES(6,'a0c7b1edec4c97e28036f854','default',NULL,NULL,'pending','a3272e8e930a9f33d700e6e256906c64',2113575441.5271,'78725dd9b73b482cec888400',1,'15 ','{"id":"a0c7b1edec4c97e28036f854","state":"pending","version":2,"revision":1,"head":"907d4d85ff9f10ce03e6a5b6f15f129144d869bd1d1f0511e3e86de2cef9dd53","createdAt":"2026-12-25T16:17:21.527100Z","reason":"rule ''large'' asks","agent":"default","name":"transfer","origin":"python","fingerprint":"a3272e8e930a9f33d700e6e256906c64","aliases":["925238e7cb9079c4b57f8f92d2173aafecf17b8c2a905323b5d5f9e88d2cdf1f"],"arguments":{"amount":4000,"to":"carl","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"925238e7cb9079c4b57f8f92d2173aafecf17b8c2a905323b5d5f9e88d2cdf1f","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"sealed":{"[secret e3aef30b4b913a2e4e6a230b2de6a79f]":"1uRyT7JM18YKIXHV3GxUWT8l_PIvcOIIPNjOEEGDaAHoI1v6"},"expiresAt":"2036-12-22T16:17:21.527100Z"}');
CREATE TABLE changelog (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    made_at DOUBLE PRECISION NOT NULL,
    checkpoint BIGINT,
    record TEXT NOT NULL
);
INSERT INTO "changelog" VALUES(1,'person_added',1.79821543747542691234e+09,1,'{"id":"988fdc1adb8fb92dc4166a6d","at":"2026-12-25T16:17:17.475427Z","kind":"person_added","by":"root","data":{"name":"ana","role":"approver","groups":["finance"]}}');
INSERT INTO "changelog" VALUES(2,'policy_changed',1.79821544115081095698e+09,2,'{"id":"d6ecbb067b88e4ab0078757d","at":"2026-12-25T16:17:21.150811Z","kind":"policy_changed","by":null,"data":{"version":"d34f782478859dbe","previous":null,"text":"[[rule]]\nname = \"small\"\nwhen = \"args.amount <= 1000\"\neffect = \"allow\"\n\n[[rule]]\nname = \"large\"\nwhen = \"args.amount > 1000\"\neffect = \"ask\"\napprovers = [\"group:finance\"]\nexpires = \"3650d\"\n"}}');
INSERT INTO "changelog" VALUES(3,'grant_created',1.79821544147531199456e+09,2,'{"id":"d0182dc200030dc856a51525","at":"2026-12-25T16:17:21.475312Z","kind":"grant_created","by":"ana","data":{"grant":"b22f7fbf0e7cbbcd7fb33f88","tool":"transfer","agent":"default","user":null,"chatId":null,"callId":"5a7ee73d46acd6ce610dfba0","same":["amount","to","pin"],"vary":[],"atMost":{},"when":null,"maxUses":10,"total":{},"expiresAt":"2026-12-25T17:17:21.465759Z"}}');
INSERT INTO "changelog" VALUES(4,'pause_began',1.79821544153010296819e+09,2,'{"id":"3d7c10c24562193d4db3c3ec","at":"2026-12-25T16:17:21.530103Z","kind":"pause_began","by":"ana","data":{"agent":null,"tool":"wipe","reason":null}}');
CREATE TABLE channels (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    route TEXT NOT NULL,
    holder TEXT,
    held_until DOUBLE PRECISION NOT NULL,
    paused_until DOUBLE PRECISION NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    trouble TEXT,
    sent_at DOUBLE PRECISION
);
CREATE TABLE chats (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    pending INTEGER NOT NULL,
    is_waiting INTEGER NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, id)
);
CREATE TABLE checkpoints (
    number BIGINT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    signature TEXT NOT NULL
);
INSERT INTO "checkpoints" VALUES(1,0,'eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tY2hlY2twb2ludCJ9.eyJudW1iZXIiOjEsInByZXZpb3VzIjoiIiwiY3JlYXRlZEF0IjoiMjAyNi0xMi0yNVQxNjoxNzoxNy40ODY3NzVaIiwiaGVhZHMiOnt9LCJjcmVhdGVkIjp7fSwiY2hhbmdlcyI6eyJmNTFiZjkxZDM1MGY5MmIwZjg0ODI1ZTgwYWFkNWY1OGQ4NDE3NmMwNTI5NTAzMGM3ZDczODVkYWJjMDVjMDYyIjoiMjAyNi0xMi0yNVQxNjoxNzoxNy40NzU0MjdaIn19.cv2pkPkU6tGz0E7jLzkqSDAoqHquvTTzUnoW5zBsQOiAMjvEqC1bPb4ZQ265zlDG3boGoGZf-rc3LLx-TO2NBw');
INSERT INTO "checkpoints" VALUES(2,15,'eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tY2hlY2twb2ludCJ9.eyJudW1iZXIiOjIsInByZXZpb3VzIjoiZTQwZmQ1ZDgwOWZjNGRjMGMxZjFhNDBlZmE0ZWZhZDIzNjZlMzI0MGFkZWM2NTg3NDk3NzFhYzY5NDYwYjQyNSIsImNyZWF0ZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNTQ0MjA2WiIsImhlYWRzIjp7Ijc2YzNhMzgyNWRhMWZmMjIzMTUzMzU4MSI6ImVjMWNiMmFjZGJkYWE0Yzc2YzQ3ZjUwZjE4ZTZiOTMxZGY5ZjA2YTBmMzg3ODE5MDdhNzcwZDQ4Y2E0NDk1YWMiLCI2ZDk5ZTIwNDI5ZDhjMmUxNjIwZmViZmEiOiI0MmNhZDljOGRmY2M3NWE2ZjdmNDc3NGE0ZmE0MzI0MGNlMjFlY2EwMzllYWNjMzE1ODFjYmU4NDEzMTZiODU3IiwiNGRjMTI3Y2ZjOGNlZGM1M2E1MGE3ZDIxIjoiZmIwOWZhZGZhNzNjYzY4ZGRjNTRhZWYxNDVhNzc4YzZlNTZlMjFkYzc1MmVmYzVkZWQxZDFlMGFlM2FkNzdhOSIsIjVhN2VlNzNkNDZhY2Q2Y2U2MTBkZmJhMCI6ImMzMjlhYTVjYTg4OTM4OTJiZTNhMDYwOGRmOWQ0OTM3YmQzNTBlNjBhMGYwMjE3YTQ4NWU2OTgwYjE5MjZiNTciLCI5MzNkYzcwOTM2ZTA2MzZlZDIwNzJhY2MiOiI2MTYwY2Q0ZjU5ZGNkY2RlNWU1NTY3ZmFiMWFiZTQ5OTE1NDUyZTIxOGU5NjgwZmNhYTM3ZDdlYTcwM2UzODUzIiwiYTBjN2IxZWRlYzRjOTdlMjgwMzZmODU0IjoiOTA3ZDRkODVmZjlmMTBjZTAzZTZhNWI2ZjE1ZjEyOTE0NGQ4NjliZDFkMWYwNTExZTNlODZkZTJjZWY5ZGQ1MyJ9LCJjcmVhdGVkIjp7Ijc2YzNhMzgyNWRhMWZmMjIzMTUzMzU4MSI6IjIwMjYtMTItMjVUMTY6MTc6MjEuMTYyNjY4WiIsIjZkOTllMjA0MjlkOGMyZTE2MjBmZWJmYSI6IjIwMjYtMTItMjVUMTY6MTc6MjEuMjA5NjMzWiIsIjRkYzEyN2NmYzhjZWRjNTNhNTBhN2QyMSI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDA2OTYxWiIsIjVhN2VlNzNkNDZhY2Q2Y2U2MTBkZmJhMCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDQzMDk4WiIsIjkzM2RjNzA5MzZlMDYzNmVkMjA3MmFjYyI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNTA1NjQ5WiIsImEwYzdiMWVkZWM0Yzk3ZTI4MDM2Zjg1NCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNTI3MTAwWiJ9LCJjaGFuZ2VzIjp7IjI4NDcxNmNmNjdjZGE2OWE0NGE4OGY1ZTZkZWMzYmM4NmZiMjE2YjQ2YjMzZWM3OWIxZGVkYjc2MzI5NWJjM2UiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjE1MDgxMVoiLCJlMjJjMTMxMTEzYTdjNTU4Y2I5YzY2NTA5NTg4MDFlM2FhOTVjNjZmNDYxZTM5ZTMxZGM1ODViMjczMGM1ODY0IjoiMjAyNi0xMi0yNVQxNjoxNzoyMS40NzUzMTJaIiwiMWMwMjE0NzBiYzI2NTIyZGQ5YzU0ZTJkZGUxNzE0MGFkNDZiMWM3ZTFmODRhMjhiNTg3MGVhNDgxMzRlODkzYSI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNTMwMTAzWiJ9fQ.w5eXQBb9Qr9VFGTd8H4ooeeEHehwAuo7rtdi9HlgKQGFKhDJqd2Utf018bV2pMyWRurKP-CLFpDc_B370BQZDQ');
CREATE TABLE denials (
    mark TEXT NOT NULL,
    call_id TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (mark, call_id)
);
INSERT INTO "denials" VALUES('e7f9d37abdcef1492238af2b4f611c43','4dc127cfc8cedc53a50a7d21',1.79821544142991089814e+09);
INSERT INTO "denials" VALUES('7c7a6e9f42bbdbf43107acb01657ed2c','4dc127cfc8cedc53a50a7d21',1.79821544142991089814e+09);
CREATE TABLE devices (id TEXT PRIMARY KEY, person TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE escalations (
    call_id TEXT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (call_id, due_at)
);
CREATE TABLE grant_uses (
    grant_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (grant_id, number)
);
INSERT INTO "grant_uses" VALUES('b22f7fbf0e7cbbcd7fb33f88',1,'{"callId":"933dc70936e0636ed2072acc","at":"2026-12-25T16:17:21.505649Z"}');
CREATE TABLE grants (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    tool TEXT,
    agent TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "grants" VALUES(1,'b22f7fbf0e7cbbcd7fb33f88','ddcb9044b4d71731e78bc684e60013f4','default','',1.79821904146575903887e+09,'{"id":"b22f7fbf0e7cbbcd7fb33f88","state":"live","reach":"For 1h, up to 10 calls of transfer by the agent default in any chat will run without asking, where amount is 3000, to is \"dora\" and pin is \"[secret e3aef30b4b913a2e4e6a230b2de6a79f]\".","by":"ana","authentication":"asserted","createdAt":"2026-12-25T16:17:21.465759Z","expiresAt":"2026-12-25T17:17:21.465759Z","callId":"5a7ee73d46acd6ce610dfba0","name":"transfer","server":null,"agent":"default","user":null,"chatId":null,"toolHash":"bda47a17e63b22ece49f84c1a3ded292b37dbb249d821700043c466be26db17f","same":{"amount":3000,"to":"dora","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"vary":[],"atMost":{},"when":null,"places":"97294f05c3603881a6466e787eb8726dde04588d242bea02914b0f0a8e12bdb2","maxUses":10,"uses":1,"total":{},"spent":{},"endedAt":null,"endedBy":null}');
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    call_id TEXT NOT NULL,
    events TEXT NOT NULL,
    signature TEXT
);
INSERT INTO "journal" VALUES(1,'76c3a3825da1ff2231533581','{"callId":"76c3a3825da1ff2231533581","number":1,"type":"proposed","state":"proposed","at":"2026-12-25T16:17:21.162668Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"1222faed7de9fbca88444f3fd3e41e0c2649e1005ed93f380e8f84ff6024b479"}}
{"callId":"76c3a3825da1ff2231533581","number":2,"type":"allowed","state":"approved","at":"2026-12-25T16:17:21.162668Z","previous":"5263f8389ea0ff2d7524feb9f63b47b3c055999c873ab38059b85c5cb5dfd9af","data":{"reason":"rule ''small'' allows it"}}
{"callId":"76c3a3825da1ff2231533581","number":3,"type":"claimed","state":"running","at":"2026-12-25T16:17:21.162668Z","previous":"aef17266858f6c995b4de7b40d843943e94a37a2c09c4e3798a879ef8f54d77d","data":{"inputHash":"1222faed7de9fbca88444f3fd3e41e0c2649e1005ed93f380e8f84ff6024b479","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(2,'76c3a3825da1ff2231533581','{"callId":"76c3a3825da1ff2231533581","number":4,"type":"succeeded","state":"succeeded","at":"2026-12-25T16:17:21.175249Z","previous":"d92406c5294a96aad9d296dc0a0aecc0e580f8b8171c346e567a25e330f62fa6","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjEsImNhbGxJZCI6Ijc2YzNhMzgyNWRhMWZmMjIzMTUzMzU4MSIsInRvb2xDYWxsSWQiOiJmaXJzdCIsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiMTIyMmZhZWQ3ZGU5ZmJjYTg4NDQ0ZjNmZDNlNDFlMGMyNjQ5ZTEwMDVlZDkzZjM4MGU4Zjg0ZmY2MDI0YjQ3OSIsIm9yaWdpbmFsSW5wdXRIYXNoIjpudWxsLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsic21hbGwiXSwicmVxdWlyZW1lbnRzIjpbXSwiZGVjaXNpb25zIjpbXSwicmV2YWxpZGF0aW9uIjp7InJlc3VsdCI6InBhc3NlZCIsImNoZWNrZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuMTYyNjY4WiIsImNoYW5nZXMiOltdfSwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6IjBmZWRlZjYzMDNhYTY0NDMzOTQ2ZmRjYzFlY2YyZDJjMWM3YjJlOWVmNWQ2ZDk1ZjI0NmE4M2VlMzIzYTFjMzciLCJyZXN1bHRLZXB0Ijp0cnVlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjE2MjY2OFoiLCJzdGFydGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjE2MjY2OFoiLCJlbmRlZEF0IjoiMjAyNi0xMi0yNVQxNjoxNzoyMS4xNzUyNDlaIiwiZXZlbnRDb3VudCI6NCwiaGVhZCI6ImVjMWNiMmFjZGJkYWE0Yzc2YzQ3ZjUwZjE4ZTZiOTMxZGY5ZjA2YTBmMzg3ODE5MDdhNzcwZDQ4Y2E0NDk1YWMifQ.GgsJ0xhTN1slPbbqe92U_tKHmlJjxZwyfaN6BkgHID1WXJ6h4OtCV0oipU4nYU53T19r54OkBw5PV-XL1tXUCg');
INSERT INTO "journal" VALUES(3,'6d99e20429d8c2e1620febfa','{"callId":"6d99e20429d8c2e1620febfa","number":1,"type":"proposed","state":"proposed","at":"2026-12-25T16:17:21.209633Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"e37e81de81bf6dcf9abc882c5f2ef9194c47bddd73d4fe60f1d9bdded0f05127"}}
{"callId":"6d99e20429d8c2e1620febfa","number":2,"type":"requested","state":"pending","at":"2026-12-25T16:17:21.209633Z","previous":"c66d5113947ce2bbbe388275f9ce21880237f34dc75d219456098b9be709503f","data":{"reason":"rule ''large'' asks","requestId":"1b431e10b97c72a9576589c1","inputHash":"e37e81de81bf6dcf9abc882c5f2ef9194c47bddd73d4fe60f1d9bdded0f05127"}}',NULL);
INSERT INTO "journal" VALUES(4,'6d99e20429d8c2e1620febfa','{"callId":"6d99e20429d8c2e1620febfa","number":3,"type":"approved","state":"approved","at":"2026-12-25T16:17:21.263984Z","previous":"07e918455a32f19a2f1e6a03055889d60f010e3152811dac89d1e3ff6945f485","data":{"by":"ana","decision":{"requestId":"1b431e10b97c72a9576589c1","by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.263984Z","authentication":"asserted","inputHash":"4e13cbbc691b083ebc111f3a2ba0ff3dba512eceeed192ef4a1809a49d3e2a94","reason":null,"edited":["amount"],"payload":null,"grant":null,"groups":["finance"],"passkey":null}}}',NULL);
INSERT INTO "journal" VALUES(5,'6d99e20429d8c2e1620febfa','{"callId":"6d99e20429d8c2e1620febfa","number":4,"type":"claimed","state":"running","at":"2026-12-25T16:17:21.369864Z","previous":"11fd71355cd5c9743ee1ed7587099014f917b060d8192c834744e4c75550d02b","data":{"inputHash":"4e13cbbc691b083ebc111f3a2ba0ff3dba512eceeed192ef4a1809a49d3e2a94","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(6,'6d99e20429d8c2e1620febfa','{"callId":"6d99e20429d8c2e1620febfa","number":5,"type":"succeeded","state":"succeeded","at":"2026-12-25T16:17:21.401743Z","previous":"2024f09cd51452b61e675a30c198e21ec475d72ea9bef67b51e4dccc36df4989","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjEsImNhbGxJZCI6IjZkOTllMjA0MjlkOGMyZTE2MjBmZWJmYSIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiNGUxM2NiYmM2OTFiMDgzZWJjMTExZjNhMmJhMGZmM2RiYTUxMmVjZWVlZDE5MmVmNGExODA5YTQ5ZDNlMmE5NCIsIm9yaWdpbmFsSW5wdXRIYXNoIjoiZTM3ZTgxZGU4MWJmNmRjZjlhYmM4ODJjNWYyZWY5MTk0YzQ3YmRkZDczZDRmZTYwZjFkOWJkZGVkMGYwNTEyNyIsInRvb2xWZXJzaW9uIjoiMSIsInNjaGVtYUhhc2giOiJjNGRmYjgyOTNmMDAwZjRjYWJjZTA1Njk0YmE3OTI2N2Q3OGM2OWM0MjA4NzUwMDk5Y2NkYzEzMzM5YzA5NTU1IiwiZ3VhcmRzIjpbXSwicG9saWN5VmVyc2lvbiI6ImQzNGY3ODI0Nzg4NTlkYmUiLCJydWxlcyI6WyJsYXJnZSJdLCJyZXF1aXJlbWVudHMiOlt7ImFwcHJvdmVycyI6WyJncm91cDpmaW5hbmNlIl0sInF1b3J1bSI6MSwicGVyR3JvdXAiOltdLCJleGNsdWRlZCI6W10sIm5lZWRzUmVhc29uIjpmYWxzZSwibmVlZHNQYXNza2V5IjpmYWxzZSwiZXNjYWxhdGlvbnMiOltdLCJyZW1pbmRlcnMiOltdfV0sImRlY2lzaW9ucyI6W3sicmVxdWVzdElkIjoiMWI0MzFlMTBiOTdjNzJhOTU3NjU4OWMxIiwiYnkiOiJhbmEiLCJ2ZXJkaWN0IjoiYXBwcm92ZSIsImRlY2lkZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuMjYzOTg0WiIsImF1dGhlbnRpY2F0aW9uIjoiYXNzZXJ0ZWQiLCJpbnB1dEhhc2giOiI0ZTEzY2JiYzY5MWIwODNlYmMxMTFmM2EyYmEwZmYzZGJhNTEyZWNlZWVkMTkyZWY0YTE4MDlhNDlkM2UyYTk0IiwicmVhc29uIjpudWxsLCJlZGl0ZWQiOlsiYW1vdW50Il0sInBheWxvYWQiOm51bGwsImdyYW50IjpudWxsLCJncm91cHMiOlsiZmluYW5jZSJdLCJwYXNza2V5IjpudWxsfV0sInJldmFsaWRhdGlvbiI6eyJyZXN1bHQiOiJwYXNzZWQiLCJjaGVja2VkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjM2OTg2NFoiLCJjaGFuZ2VzIjpbXX0sInNldHRsZW1lbnQiOm51bGwsInJlc3VsdEhhc2giOiIwZmVkZWY2MzAzYWE2NDQzMzk0NmZkY2MxZWNmMmQyYzFjN2IyZTllZjVkNmQ5NWYyNDZhODNlZTMyM2ExYzM3IiwicmVzdWx0S2VwdCI6dHJ1ZSwiY3JlYXRlZEF0IjoiMjAyNi0xMi0yNVQxNjoxNzoyMS4yMDk2MzNaIiwic3RhcnRlZEF0IjoiMjAyNi0xMi0yNVQxNjoxNzoyMS4zNjk4NjRaIiwiZW5kZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDAxNzQzWiIsImV2ZW50Q291bnQiOjUsImhlYWQiOiI0MmNhZDljOGRmY2M3NWE2ZjdmNDc3NGE0ZmE0MzI0MGNlMjFlY2EwMzllYWNjMzE1ODFjYmU4NDEzMTZiODU3In0.XQx5K5WbIRB30GLz3lEfM1eWzwHXXEfmEQPShU5OrsQVXBedydWnIcoQHgdDRU_NRswH60iP3H9k9z30QoOHCw');
INSERT INTO "journal" VALUES(7,'4dc127cfc8cedc53a50a7d21','{"callId":"4dc127cfc8cedc53a50a7d21","number":1,"type":"proposed","state":"proposed","at":"2026-12-25T16:17:21.406961Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b"}}
{"callId":"4dc127cfc8cedc53a50a7d21","number":2,"type":"requested","state":"pending","at":"2026-12-25T16:17:21.406961Z","previous":"c2057a7d6847f7144b96a410143daf08bc7bd141915676e82f765b926eed31ff","data":{"reason":"rule ''large'' asks","requestId":"b2dd2eb1b1816d61171c52cf","inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b"}}',NULL);
INSERT INTO "journal" VALUES(8,'4dc127cfc8cedc53a50a7d21','{"callId":"4dc127cfc8cedc53a50a7d21","number":3,"type":"denied","state":"denied","at":"2026-12-25T16:17:21.429911Z","previous":"3584370436e0e8308ad5d971e998ee0520735c26b10617480b048bf91cc0da4a","data":{"reason":"unknown payee","by":"ana","decision":{"requestId":"b2dd2eb1b1816d61171c52cf","by":"ana","verdict":"deny","decidedAt":"2026-12-25T16:17:21.429911Z","authentication":"asserted","inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b","reason":"unknown payee","edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null}}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjEsImNhbGxJZCI6IjRkYzEyN2NmYzhjZWRjNTNhNTBhN2QyMSIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6ImRlbmllZCIsInJlYXNvbiI6InVua25vd24gcGF5ZWUiLCJpbnB1dEhhc2giOiJhNjZmOWEyM2RhZTkzY2M0MTY0ZjJhM2JiMTUyYjg2NDBhNDJmNTRlMjZjYTcwYWRjYTViYmQ3YzZkZTE3OTliIiwib3JpZ2luYWxJbnB1dEhhc2giOm51bGwsInRvb2xWZXJzaW9uIjoiMSIsInNjaGVtYUhhc2giOiJjNGRmYjgyOTNmMDAwZjRjYWJjZTA1Njk0YmE3OTI2N2Q3OGM2OWM0MjA4NzUwMDk5Y2NkYzEzMzM5YzA5NTU1IiwiZ3VhcmRzIjpbXSwicG9saWN5VmVyc2lvbiI6ImQzNGY3ODI0Nzg4NTlkYmUiLCJydWxlcyI6WyJsYXJnZSJdLCJyZXF1aXJlbWVudHMiOlt7ImFwcHJvdmVycyI6WyJncm91cDpmaW5hbmNlIl0sInF1b3J1bSI6MSwicGVyR3JvdXAiOltdLCJleGNsdWRlZCI6W10sIm5lZWRzUmVhc29uIjpmYWxzZSwibmVlZHNQYXNza2V5IjpmYWxzZSwiZXNjYWxhdGlvbnMiOltdLCJyZW1pbmRlcnMiOltdfV0sImRlY2lzaW9ucyI6W3sicmVxdWVzdElkIjoiYjJkZDJlYjFiMTgxNmQ2MTE3MWM1MmNmIiwiYnkiOiJhbmEiLCJ2ZXJkaWN0IjoiZGVueSIsImRlY2lkZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDI5OTExWiIsImF1dGhlbnRpY2F0aW9uIjoiYXNzZXJ0ZWQiLCJpbnB1dEhhc2giOiJhNjZmOWEyM2RhZTkzY2M0MTY0ZjJhM2JiMTUyYjg2NDBhNDJmNTRlMjZjYTcwYWRjYTViYmQ3YzZkZTE3OTliIiwicmVhc29uIjoidW5rbm93biBwYXllZSIsImVkaXRlZCI6W10sInBheWxvYWQiOm51bGwsImdyYW50IjpudWxsLCJncm91cHMiOlsiZmluYW5jZSJdLCJwYXNza2V5IjpudWxsfV0sInJldmFsaWRhdGlvbiI6bnVsbCwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6bnVsbCwicmVzdWx0S2VwdCI6ZmFsc2UsImNyZWF0ZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDA2OTYxWiIsInN0YXJ0ZWRBdCI6bnVsbCwiZW5kZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDI5OTExWiIsImV2ZW50Q291bnQiOjMsImhlYWQiOiJmYjA5ZmFkZmE3M2NjNjhkZGM1NGFlZjE0NWE3NzhjNmU1NmUyMWRjNzUyZWZjNWRlZDFkMWUwYWUzYWQ3N2E5In0.EDIlITJ57OftEANeR31-05Afsk7PhJW7TckpZjqOh8jO9KxeStKxl_B6Dtekl-l7Gm14vctz_px0iiO91DDKCg');
INSERT INTO "journal" VALUES(9,'5a7ee73d46acd6ce610dfba0','{"callId":"5a7ee73d46acd6ce610dfba0","number":1,"type":"proposed","state":"proposed","at":"2026-12-25T16:17:21.443098Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf"}}
{"callId":"5a7ee73d46acd6ce610dfba0","number":2,"type":"requested","state":"pending","at":"2026-12-25T16:17:21.443098Z","previous":"787935e32d575de6552650743869bc6bb1da16674755559143eeda45cb7cf5c0","data":{"reason":"rule ''large'' asks","requestId":"9b47bb6b81f047e2adc43af6","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf"}}',NULL);
INSERT INTO "journal" VALUES(10,'5a7ee73d46acd6ce610dfba0','{"callId":"5a7ee73d46acd6ce610dfba0","number":3,"type":"approved","state":"approved","at":"2026-12-25T16:17:21.466312Z","previous":"7248de854dc60bca5f3d44235b6d3edb4f5c4cb6f7e1890efa8f319b855d2c46","data":{"by":"ana","decision":{"requestId":"9b47bb6b81f047e2adc43af6","by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.466312Z","authentication":"asserted","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","reason":null,"edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null}}}',NULL);
INSERT INTO "journal" VALUES(11,'5a7ee73d46acd6ce610dfba0','{"callId":"5a7ee73d46acd6ce610dfba0","number":4,"type":"claimed","state":"running","at":"2026-12-25T16:17:21.477060Z","previous":"d213ad96dd7da2d69baa9e4822a39e1c63872cf5716cb073ecf81381d79f0d5d","data":{"inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(12,'5a7ee73d46acd6ce610dfba0','{"callId":"5a7ee73d46acd6ce610dfba0","number":5,"type":"succeeded","state":"succeeded","at":"2026-12-25T16:17:21.497785Z","previous":"289b53fb8ddb7a756f0d7ed40e459545ea2ea86017f0904058bda36088e75e03","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjEsImNhbGxJZCI6IjVhN2VlNzNkNDZhY2Q2Y2U2MTBkZmJhMCIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiMmViNTU5MTE3ZjViZTk0YmNkNTc1YzdhNGU0OGZiMTBiNmIwZWQ5NjU4MzMyZTc2MTBjYjQyNWRmZjVhYWVhZiIsIm9yaWdpbmFsSW5wdXRIYXNoIjpudWxsLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsibGFyZ2UiXSwicmVxdWlyZW1lbnRzIjpbeyJhcHByb3ZlcnMiOlsiZ3JvdXA6ZmluYW5jZSJdLCJxdW9ydW0iOjEsInBlckdyb3VwIjpbXSwiZXhjbHVkZWQiOltdLCJuZWVkc1JlYXNvbiI6ZmFsc2UsIm5lZWRzUGFzc2tleSI6ZmFsc2UsImVzY2FsYXRpb25zIjpbXSwicmVtaW5kZXJzIjpbXX1dLCJkZWNpc2lvbnMiOlt7InJlcXVlc3RJZCI6IjliNDdiYjZiODFmMDQ3ZTJhZGM0M2FmNiIsImJ5IjoiYW5hIiwidmVyZGljdCI6ImFwcHJvdmUiLCJkZWNpZGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjQ2NjMxMloiLCJhdXRoZW50aWNhdGlvbiI6ImFzc2VydGVkIiwiaW5wdXRIYXNoIjoiMmViNTU5MTE3ZjViZTk0YmNkNTc1YzdhNGU0OGZiMTBiNmIwZWQ5NjU4MzMyZTc2MTBjYjQyNWRmZjVhYWVhZiIsInJlYXNvbiI6bnVsbCwiZWRpdGVkIjpbXSwicGF5bG9hZCI6bnVsbCwiZ3JhbnQiOm51bGwsImdyb3VwcyI6WyJmaW5hbmNlIl0sInBhc3NrZXkiOm51bGx9XSwicmV2YWxpZGF0aW9uIjp7InJlc3VsdCI6InBhc3NlZCIsImNoZWNrZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNDc3MDYwWiIsImNoYW5nZXMiOltdfSwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6IjBmZWRlZjYzMDNhYTY0NDMzOTQ2ZmRjYzFlY2YyZDJjMWM3YjJlOWVmNWQ2ZDk1ZjI0NmE4M2VlMzIzYTFjMzciLCJyZXN1bHRLZXB0Ijp0cnVlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjQ0MzA5OFoiLCJzdGFydGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjQ3NzA2MFoiLCJlbmRlZEF0IjoiMjAyNi0xMi0yNVQxNjoxNzoyMS40OTc3ODVaIiwiZXZlbnRDb3VudCI6NSwiaGVhZCI6ImMzMjlhYTVjYTg4OTM4OTJiZTNhMDYwOGRmOWQ0OTM3YmQzNTBlNjBhMGYwMjE3YTQ4NWU2OTgwYjE5MjZiNTcifQ.epx3dW8PnhExm69isU4vWv9hmp02ks_N2ehBKkG7kNxkGzzNP7mHbd7525rCQcFgwN02CN7hzrj0cja9wWEHCQ');
INSERT INTO "journal" VALUES(13,'933dc70936e0636ed2072acc','{"callId":"933dc70936e0636ed2072acc","number":1,"type":"proposed","state":"proposed","at":"2026-12-25T16:17:21.505649Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf"}}
{"callId":"933dc70936e0636ed2072acc","number":2,"type":"approved","state":"approved","at":"2026-12-25T16:17:21.505649Z","previous":"3fbf01d6ebc6513d9892420642cf4b9a7e37b54523d842cc76b98abda08c2dc0","data":{"reason":"grant b22f7fbf0e7cbbcd7fb33f88 covers it","by":"ana","decision":{"requestId":null,"by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.505649Z","authentication":"asserted","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","reason":null,"edited":[],"payload":null,"grant":"b22f7fbf0e7cbbcd7fb33f88","groups":[],"passkey":null}}}
{"callId":"933dc70936e0636ed2072acc","number":3,"type":"claimed","state":"running","at":"2026-12-25T16:17:21.505649Z","previous":"5112274293ea3d9692b048757533eaefb787983aee79870fedebdca93482e4c5","data":{"inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(14,'933dc70936e0636ed2072acc','{"callId":"933dc70936e0636ed2072acc","number":4,"type":"succeeded","state":"succeeded","at":"2026-12-25T16:17:21.522957Z","previous":"fc31bcaaca23b9c15361bdfc1bc400ecfedf390a03fc0e94fe7e5c93538cf3b8","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAielZ0bG5sWHk0amJjRlF3ZnFrQUZJR3BLRFU2TjBXZGE3dkFvX3B0WnFNQSIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjEsImNhbGxJZCI6IjkzM2RjNzA5MzZlMDYzNmVkMjA3MmFjYyIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiMmViNTU5MTE3ZjViZTk0YmNkNTc1YzdhNGU0OGZiMTBiNmIwZWQ5NjU4MzMyZTc2MTBjYjQyNWRmZjVhYWVhZiIsIm9yaWdpbmFsSW5wdXRIYXNoIjpudWxsLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsibGFyZ2UiXSwicmVxdWlyZW1lbnRzIjpbeyJhcHByb3ZlcnMiOlsiZ3JvdXA6ZmluYW5jZSJdLCJxdW9ydW0iOjEsInBlckdyb3VwIjpbXSwiZXhjbHVkZWQiOltdLCJuZWVkc1JlYXNvbiI6ZmFsc2UsIm5lZWRzUGFzc2tleSI6ZmFsc2UsImVzY2FsYXRpb25zIjpbXSwicmVtaW5kZXJzIjpbXX1dLCJkZWNpc2lvbnMiOlt7InJlcXVlc3RJZCI6bnVsbCwiYnkiOiJhbmEiLCJ2ZXJkaWN0IjoiYXBwcm92ZSIsImRlY2lkZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNTA1NjQ5WiIsImF1dGhlbnRpY2F0aW9uIjoiYXNzZXJ0ZWQiLCJpbnB1dEhhc2giOiIyZWI1NTkxMTdmNWJlOTRiY2Q1NzVjN2E0ZTQ4ZmIxMGI2YjBlZDk2NTgzMzJlNzYxMGNiNDI1ZGZmNWFhZWFmIiwicmVhc29uIjpudWxsLCJlZGl0ZWQiOltdLCJwYXlsb2FkIjpudWxsLCJncmFudCI6ImIyMmY3ZmJmMGU3Y2JiY2Q3ZmIzM2Y4OCIsImdyb3VwcyI6W10sInBhc3NrZXkiOm51bGx9XSwicmV2YWxpZGF0aW9uIjp7InJlc3VsdCI6InBhc3NlZCIsImNoZWNrZWRBdCI6IjIwMjYtMTItMjVUMTY6MTc6MjEuNTA1NjQ5WiIsImNoYW5nZXMiOltdfSwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6IjBmZWRlZjYzMDNhYTY0NDMzOTQ2ZmRjYzFlY2YyZDJjMWM3YjJlOWVmNWQ2ZDk1ZjI0NmE4M2VlMzIzYTFjMzciLCJyZXN1bHRLZXB0Ijp0cnVlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjUwNTY0OVoiLCJzdGFydGVkQXQiOiIyMDI2LTEyLTI1VDE2OjE3OjIxLjUwNTY0OVoiLCJlbmRlZEF0IjoiMjAyNi0xMi0yNVQxNjoxNzoyMS41MjI5NTdaIiwiZXZlbnRDb3VudCI6NCwiaGVhZCI6IjYxNjBjZDRmNTlkY2RjZGU1ZTU1NjdmYWIxYWJlNDk5MTU0NTJlMjE4ZTk2ODBmY2FhMzdkN2VhNzAzZTM4NTMifQ.AXqo2CtUarZQ8DkAhYqXEk_i3bIZE2rA6bXohNw1IiMvcIowbwcxh8A3cYVsA2CnldHGY-XsvDOb--HMdfzIBA');
INSERT INTO "journal" VALUES(15,'a0c7b1edec4c97e28036f854','{"callId":"a0c7b1edec4c97e28036f854","number":1,"type":"proposed","state":"proposed","at":"2026-12-25T16:17:21.527100Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"925238e7cb9079c4b57f8f92d2173aafecf17b8c2a905323b5d5f9e88d2cdf1f"}}
{"callId":"a0c7b1edec4c97e28036f854","number":2,"type":"requested","state":"pending","at":"2026-12-25T16:17:21.527100Z","previous":"46335331e6f993ae6018a2a26bac2b7daf081da7b3adbec01df857022ee874ef","data":{"reason":"rule ''large'' asks","requestId":"78725dd9b73b482cec888400","inputHash":"925238e7cb9079c4b57f8f92d2173aafecf17b8c2a905323b5d5f9e88d2cdf1f"}}',NULL);
CREATE TABLE notices (
    seq INTEGER PRIMARY KEY,
    request_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    recipient TEXT NOT NULL,
    occasion TEXT NOT NULL,
    event TEXT NOT NULL,
    person TEXT,
    state TEXT NOT NULL DEFAULT 'waiting',
    attempts INTEGER NOT NULL DEFAULT 0,
    created_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    reference TEXT,
    problem TEXT,
    UNIQUE (request_id, channel, recipient, occasion)
);
CREATE TABLE offers (
    call_id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    edition TEXT NOT NULL,
    offered_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    taken_until DOUBLE PRECISION NOT NULL
);
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY,
    request_id TEXT NOT NULL,
    event TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);
CREATE TABLE pauses (scope TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "pauses" VALUES('[null,"wipe"]','{"agent":null,"tool":"wipe","by":"ana","reason":null,"createdAt":"2026-12-25T16:17:21.529995Z"}');
CREATE TABLE people (
    name TEXT PRIMARY KEY,
    email TEXT UNIQUE,
    slack_id TEXT UNIQUE,
    subject TEXT UNIQUE,
    record TEXT NOT NULL
);
INSERT INTO "people" VALUES('ana',NULL,NULL,NULL,'{"name":"ana","role":"approver","groups":["finance"],"providerGroups":[],"email":null,"slackId":null,"subject":null,"otherNames":[],"isFromProvider":false,"passkeys":[],"removed":false,"revokedAt":null}');
CREATE TABLE policies (version TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "policies" VALUES('d34f782478859dbe','[[rule]]
name = "small"
when = "args.amount <= 1000"
effect = "allow"

[[rule]]
name = "large"
when = "args.amount > 1000"
effect = "ask"
approvers = ["group:finance"]
expires = "3650d"
');
CREATE TABLE policy_files (id TEXT PRIMARY KEY, version TEXT NOT NULL);
INSERT INTO "policy_files" VALUES('85511cd68c79d3966396f2930ee46006','d34f782478859dbe');
CREATE TABLE reminders (
    request_id TEXT PRIMARY KEY,
    told_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION
);
CREATE TABLE requests (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    call_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    chat_id TEXT,
    state TEXT NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "requests" VALUES(1,'1b431e10b97c72a9576589c1','6d99e20429d8c2e1620febfa','default',NULL,'approved','{"id":"1b431e10b97c72a9576589c1","callId":"6d99e20429d8c2e1620febfa","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":5000,"to":"bob","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"e37e81de81bf6dcf9abc882c5f2ef9194c47bddd73d4fe60f1d9bdded0f05127","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=5000, to=\"bob\", pin=\"[secret e3aef30b4b913a2e4e6a230b2de6a79f]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"approved","decisions":[{"requestId":"1b431e10b97c72a9576589c1","by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.263984Z","authentication":"asserted","inputHash":"4e13cbbc691b083ebc111f3a2ba0ff3dba512eceeed192ef4a1809a49d3e2a94","reason":null,"edited":["amount"],"payload":null,"grant":null,"groups":["finance"],"passkey":null}],"createdAt":"2026-12-25T16:17:21.209633Z","expiresAt":"2036-12-22T16:17:21.209633Z"}');
INSERT INTO "requests" VALUES(2,'b2dd2eb1b1816d61171c52cf','4dc127cfc8cedc53a50a7d21','default',NULL,'denied','{"id":"b2dd2eb1b1816d61171c52cf","callId":"4dc127cfc8cedc53a50a7d21","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":9000,"to":"eve","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=9000, to=\"eve\", pin=\"[secret e3aef30b4b913a2e4e6a230b2de6a79f]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"denied","decisions":[{"requestId":"b2dd2eb1b1816d61171c52cf","by":"ana","verdict":"deny","decidedAt":"2026-12-25T16:17:21.429911Z","authentication":"asserted","inputHash":"a66f9a23dae93cc4164f2a3bb152b8640a42f54e26ca70adca5bbd7c6de1799b","reason":"unknown payee","edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null}],"createdAt":"2026-12-25T16:17:21.406961Z","expiresAt":"2036-12-22T16:17:21.406961Z"}');
INSERT INTO "requests" VALUES(3,'9b47bb6b81f047e2adc43af6','5a7ee73d46acd6ce610dfba0','default',NULL,'approved','{"id":"9b47bb6b81f047e2adc43af6","callId":"5a7ee73d46acd6ce610dfba0","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":3000,"to":"dora","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=3000, to=\"dora\", pin=\"[secret e3aef30b4b913a2e4e6a230b2de6a79f]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"approved","decisions":[{"requestId":"9b47bb6b81f047e2adc43af6","by":"ana","verdict":"approve","decidedAt":"2026-12-25T16:17:21.466312Z","authentication":"asserted","inputHash":"2eb559117f5be94bcd575c7a4e48fb10b6b0ed9658332e7610cb425dff5aaeaf","reason":null,"edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null}],"createdAt":"2026-12-25T16:17:21.443098Z","expiresAt":"2036-12-22T16:17:21.443098Z"}');
INSERT INTO "requests" VALUES(4,'78725dd9b73b482cec888400','a0c7b1edec4c97e28036f854','default',NULL,'pending','{"id":"78725dd9b73b482cec888400","callId":"a0c7b1edec4c97e28036f854","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":4000,"to":"carl","pin":"[secret e3aef30b4b913a2e4e6a230b2de6a79f]"},"inputHash":"925238e7cb9079c4b57f8f92d2173aafecf17b8c2a905323b5d5f9e88d2cdf1f","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=4000, to=\"carl\", pin=\"[secret e3aef30b4b913a2e4e6a230b2de6a79f]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"pending","decisions":[],"createdAt":"2026-12-25T16:17:21.527100Z","expiresAt":"2036-12-22T16:17:21.527100Z"}');
CREATE TABLE signers (key_id TEXT PRIMARY KEY);
INSERT INTO "signers" VALUES('zVtlnlXy4jbcFQwfqkAFIGpKDU6N0Wda7vAo_ptZqMA');
CREATE TABLE slack_signatures (signature TEXT PRIMARY KEY, seen_at DOUBLE PRECISION NOT NULL);
CREATE TABLE spending (
    account TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    number BIGINT NOT NULL,
    total TEXT NOT NULL,
    PRIMARY KEY (account, at, number)
);
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    parent TEXT,
    expires_at DOUBLE PRECISION,
    record TEXT NOT NULL
);
CREATE TABLE workers (
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    id TEXT NOT NULL,
    edition TEXT NOT NULL,
    present_until DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, tool, id)
);
CREATE INDEX calls_by_key ON calls (key_scope) WHERE key_scope IS NOT NULL;
CREATE INDEX calls_by_fingerprint ON calls (fingerprint, seq) WHERE fingerprint IS NOT NULL;
CREATE INDEX calls_by_chat ON calls (chat_id, seq) WHERE chat_id IS NOT NULL;
CREATE INDEX calls_open ON calls (state, deadline) WHERE deadline IS NOT NULL;
CREATE INDEX calls_unknown ON calls (seq) WHERE state = 'unknown';
CREATE INDEX requests_pending ON requests (seq, agent, chat_id) WHERE state = 'pending';
CREATE INDEX chats_in_order ON chats (agent, is_waiting, updated_at);
CREATE INDEX changelog_by_kind ON changelog (kind, seq);
CREATE INDEX changelog_unsigned ON changelog (seq) WHERE checkpoint IS NULL;
CREATE INDEX notices_waiting ON notices (channel, due_at) WHERE state = 'waiting';
CREATE INDEX notices_troubled ON notices (channel) WHERE problem IS NOT NULL;
CREATE INDEX reminders_due ON reminders (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX people_in_any_case ON people (LOWER(name));
CREATE INDEX escalations_in_order ON escalations (due_at);
CREATE INDEX grants_live ON grants (tool, expires_at) WHERE tool IS NOT NULL;
CREATE INDEX offers_in_order ON offers (agent, offered_at);
CREATE INDEX workers_by_id ON workers (id);
COMMIT;
