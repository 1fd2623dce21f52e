PRAGMA application_id = 1398897011;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE audiences (
    call_id TEXT NOT NULL,
    name TEXT NOT NULL,
    since DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (call_id, name)
);
INSERT INTO "audiences" VALUES('aa427530da23a1275c6fa75f','ana',0.0);
INSERT INTO "audiences" VALUES('aa427530da23a1275c6fa75f','group:finance',0.0);
INSERT INTO "audiences" VALUES('c6640a89df0fb918220b2c76','ana',0.0);
INSERT INTO "audiences" VALUES('c6640a89df0fb918220b2c76','group:finance',0.0);
INSERT INTO "audiences" VALUES('dd2a290fac4b74204bddf626','ana',0.0);
INSERT INTO "audiences" VALUES('dd2a290fac4b74204bddf626','group:finance',0.0);
INSERT INTO "audiences" VALUES('b61c86aef6c65a61c37e7895','ana',0.0);
INSERT INTO "audiences" VALUES('b61c86aef6c65a61c37e7895','group:finance',0.0);
INSERT INTO "audiences" VALUES('9a4d4ef0cb2367faa1442c63','group:finance',0.0);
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
, tenant TEXT NOT NULL DEFAULT '');
INSERT INTO "calls" VALUES(1,'292c343bb241eb0f5eaebcbd','default',NULL,'3a5bb54e988740d3f64d7179801bca3f','succeeded',NULL,NULL,NULL,2,'1 2 ','{"id":"292c343bb241eb0f5eaebcbd","state":"succeeded","version":4,"revision":2,"head":"669bd774ffc35ee2adddd53d98b35874319fa16d4f87ca3a545d1c7e2dabb80b","createdAt":"2026-12-30T05:01:21.401290Z","endedAt":"2026-12-30T05:01:21.407455Z","agent":"default","name":"transfer","origin":"python","key":"first","fingerprint":"2682c27e4163a506e35e2784881e56c4","aliases":["cc47bfb1bf609fca26b63498fcf10a701b20008b92f5c690d3a8051866d065b9"],"arguments":{"amount":5,"to":"bob","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"cc47bfb1bf609fca26b63498fcf10a701b20008b92f5c690d3a8051866d065b9","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"allow","reason":"rule ''small'' allows it","rules":["small"],"expires":86400.0,"policyVersion":"d34f782478859dbe"},"expiresAt":"2026-12-31T05:01:21.401290Z","revalidation":{"result":"passed","checkedAt":"2026-12-30T05:01:21.401290Z","changes":[]},"runId":"e574ad07833fdcc3c77fdc54","startedAt":"2026-12-30T05:01:21.401290Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}','');
INSERT INTO "calls" VALUES(2,'aa427530da23a1275c6fa75f','default',NULL,NULL,'succeeded',NULL,NULL,'b2a790aaa5e19c2124b3a9e7',4,'3 4 5 6 ','{"id":"aa427530da23a1275c6fa75f","state":"succeeded","version":5,"revision":4,"head":"eb39fca648fdabe758a2f4ee947a58f1f6e441ccc33ead76680f4cbff0a52d00","createdAt":"2026-12-30T05:01:21.436766Z","endedAt":"2026-12-30T05:01:21.494760Z","agent":"default","name":"transfer","origin":"python","fingerprint":"dbfc587fa313be9a9e93b1e9c6f89463","aliases":["31437fd80bf9ba87c5d98d691f48b531596faea0db06872e960188e1be310266","b04e0b74fe3ea704534913390a8dae756a4d9f96fd0c1b2b503f4fe788f9e787"],"arguments":{"amount":2000,"to":"https://bank.example/?token=[secret]","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"b04e0b74fe3ea704534913390a8dae756a4d9f96fd0c1b2b503f4fe788f9e787","maskedHash":"6e9933aacec633cb8e969eecce76a22c3e798bc8dae2440a62d5494fb8fac7d8","originalArguments":{"amount":5000,"to":"https://bank.example/?token=[secret]","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":"b2a790aaa5e19c2124b3a9e7","by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.465500Z","authentication":"asserted","inputHash":"b04e0b74fe3ea704534913390a8dae756a4d9f96fd0c1b2b503f4fe788f9e787","reason":null,"edited":["amount"],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}],"expiresAt":"2036-12-27T05:01:21.436766Z","revalidation":{"result":"passed","checkedAt":"2026-12-30T05:01:21.487131Z","changes":[]},"runId":"3b7b9c883040c8163d8facbe","startedAt":"2026-12-30T05:01:21.487131Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}','');
INSERT INTO "calls" VALUES(3,'c6640a89df0fb918220b2c76','default',NULL,NULL,'denied','7f789e998eac3cd0f697f5827701871e',NULL,'b4018cd96a448f4ed987fdf6',2,'7 8 ','{"id":"c6640a89df0fb918220b2c76","state":"denied","version":3,"revision":2,"head":"50414682bc4760891a317cb6898b035b75e4b7af4ca9e6dd180a83f7f50f1f48","createdAt":"2026-12-30T05:01:21.502447Z","endedAt":"2026-12-30T05:01:21.504376Z","reason":"No.","by":"ana","agent":"default","name":"transfer","origin":"python","fingerprint":"7f789e998eac3cd0f697f5827701871e","aliases":["43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1"],"arguments":{"amount":9000,"to":"eve","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":"b4018cd96a448f4ed987fdf6","by":"ana","verdict":"deny","decidedAt":"2026-12-30T05:01:21.504376Z","authentication":"asserted","inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1","reason":"No.","edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}],"expiresAt":"2036-12-27T05:01:21.502447Z"}','');
INSERT INTO "calls" VALUES(4,'dd2a290fac4b74204bddf626','default',NULL,NULL,'succeeded',NULL,NULL,'667a6a7ee803b440953c00b9',4,'9 10 11 12 ','{"id":"dd2a290fac4b74204bddf626","state":"succeeded","version":5,"revision":4,"head":"4a57324503c4575e28962f7137d71db73da2d4b7e988205d82cb351a931ce447","createdAt":"2026-12-30T05:01:21.510094Z","endedAt":"2026-12-30T05:01:21.541676Z","agent":"default","name":"transfer","origin":"python","fingerprint":"22323991b5f28fc5328ded1e08ec9679","aliases":["1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0"],"arguments":{"amount":3000,"to":"dan","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":"667a6a7ee803b440953c00b9","by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.534306Z","authentication":"asserted","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","reason":null,"edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}],"expiresAt":"2036-12-27T05:01:21.510094Z","revalidation":{"result":"passed","checkedAt":"2026-12-30T05:01:21.539204Z","changes":[]},"runId":"e667503ff5d920b3a515dfc7","startedAt":"2026-12-30T05:01:21.539204Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}','');
INSERT INTO "calls" VALUES(5,'b61c86aef6c65a61c37e7895','default',NULL,NULL,'succeeded',NULL,NULL,NULL,2,'13 14 ','{"id":"b61c86aef6c65a61c37e7895","state":"succeeded","version":4,"revision":2,"head":"7f79d3eba38b0c51aa82a605682935e1f582da143ca3fcf0cf8b2482b55e4cf0","createdAt":"2026-12-30T05:01:21.547278Z","endedAt":"2026-12-30T05:01:21.552730Z","agent":"default","name":"transfer","origin":"python","fingerprint":"22323991b5f28fc5328ded1e08ec9679","aliases":["1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0"],"arguments":{"amount":3000,"to":"dan","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"decisions":[{"requestId":null,"by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.547278Z","authentication":"asserted","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","reason":null,"edited":[],"payload":null,"grant":"5c6581ba828ae3a53510a0ea","groups":[],"passkey":null,"credential":null}],"expiresAt":"2026-12-30T06:01:21.529017Z","revalidation":{"result":"passed","checkedAt":"2026-12-30T05:01:21.547278Z","changes":[]},"runId":"3dbca8cf2cdb2d929c32e3cf","startedAt":"2026-12-30T05:01:21.547278Z","result":"\"sent\"","resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}','');
INSERT INTO "calls" VALUES(6,'9a4d4ef0cb2367faa1442c63','default',NULL,NULL,'pending','194cf17948d9c7fce99f37cc3249c42d',2.11396688155556893343e+09,'10a246c915619a733d05036e',1,'15 ','{"id":"9a4d4ef0cb2367faa1442c63","state":"pending","version":2,"revision":1,"head":"38266124913fc9fb5b08d00fd70fb62723a19e0776298056a443b30717db46c6","createdAt":"2026-12-30T05:01:21.555569Z","reason":"rule ''large'' asks","agent":"default","name":"transfer","origin":"python","fingerprint":"194cf17948d9c7fce99f37cc3249c42d","aliases":["753e2931b7a3b6997bb1d085e79df81e3dc24f75ac19002a2b43414f3b6c0c08"],"arguments":{"amount":4000,"to":"carl","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"753e2931b7a3b6997bb1d085e79df81e3dc24f75ac19002a2b43414f3b6c0c08","definition":{"version":"1","secret":["pin"]},"schemaHash":"c4dfb8293f000f4cabce05694ba79267d78c69c4208750099ccdc13339c09555","ruling":{"effect":"ask","reason":"rule ''large'' asks","rules":["large"],"requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"expires":315360000.0,"policyVersion":"d34f782478859dbe"},"sealed":{"[secret 4dc85c1985993271074a8c14706b5534]":"vi5ImEJDJPPncZ9arjdmoK5dhgyArkWnmRHw_9710kD3oa5a"},"expiresAt":"2036-12-27T05:01:21.555569Z"}','');
CREATE TABLE changelog (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    made_at DOUBLE PRECISION NOT NULL,
    checkpoint BIGINT,
    record TEXT NOT NULL
, tenant TEXT NOT NULL DEFAULT '');
INSERT INTO "changelog" VALUES(1,'person_added',1.79860687706621193886e+09,1,'{"id":"e8ae1801e2d5cfe155bad751","at":"2026-12-30T05:01:17.066212Z","kind":"person_added","by":"root","data":{"name":"ana","role":"approver","groups":["finance"]}}','');
INSERT INTO "changelog" VALUES(2,'token_created',1.79860687829965591429e+09,2,'{"id":"e4a642c0562f2867c2119767","at":"2026-12-30T05:01:18.299656Z","kind":"token_created","by":"root","data":{"id":"d42e98f3294e36b53368f62c","name":"ana","role":"approver","expiresAt":null,"kind":"token"}}','');
INSERT INTO "changelog" VALUES(3,'token_revoked',1.79860687967505407337e+09,3,'{"id":"ca86cce46867f76e6d1d7ac7","at":"2026-12-30T05:01:19.675054Z","kind":"token_revoked","by":"root","data":{"id":"d42e98f3294e36b53368f62c","name":"ana","kind":"token"}}','');
INSERT INTO "changelog" VALUES(4,'policy_changed',1.79860688139393496516e+09,4,'{"id":"bd095f14185605c00ab75f3e","at":"2026-12-30T05:01:21.393935Z","kind":"policy_changed","by":null,"data":{"version":"d34f782478859dbe","previous":null,"text":"[[rule]]\nname = \"small\"\nwhen = \"args.amount <= 1000\"\neffect = \"allow\"\n\n[[rule]]\nname = \"large\"\nwhen = \"args.amount > 1000\"\neffect = \"ask\"\napprovers = [\"group:finance\"]\nexpires = \"3650d\"\n"}}','');
INSERT INTO "changelog" VALUES(5,'grant_created',1.79860688153712296481e+09,4,'{"id":"6f786b0bdd68e873d54579b1","at":"2026-12-30T05:01:21.537123Z","kind":"grant_created","by":"ana","data":{"grant":"5c6581ba828ae3a53510a0ea","tool":"transfer","agent":"default","user":null,"chatId":null,"callId":"dd2a290fac4b74204bddf626","same":["amount","to","pin"],"vary":[],"atMost":{},"when":null,"maxUses":1,"total":{},"expiresAt":"2026-12-30T06:01:21.529017Z"}}','');
INSERT INTO "changelog" VALUES(6,'pause_began',1.79860688156664609909e+09,4,'{"id":"87fab38001bd3d82ca97d0d3","at":"2026-12-30T05:01:21.566646Z","kind":"pause_began","by":"ana","data":{"agent":null,"tool":"wipe","reason":null}}','');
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
, tenant TEXT NOT NULL DEFAULT '', settings TEXT);
CREATE TABLE chats (
    tenant TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    pending INTEGER NOT NULL,
    is_waiting INTEGER NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, id, tenant)
);
CREATE TABLE checkpoints (
    number BIGINT PRIMARY KEY,
    last_entry BIGINT NOT NULL,
    signature TEXT NOT NULL
);
INSERT INTO "checkpoints" VALUES(1,0,'eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tY2hlY2twb2ludCJ9.eyJudW1iZXIiOjEsInByZXZpb3VzIjoiIiwiY3JlYXRlZEF0IjoiMjAyNi0xMi0zMFQwNTowMToxNy4wNzQ3NzlaIiwiaGVhZHMiOnt9LCJjcmVhdGVkIjp7fSwiY2hhbmdlcyI6eyI2OWY2ZDA5MzIxMzNlY2MxZDlhMTcyYzk0NjgyYzQyNTE1YjI0OWE1YzA0M2NmMDJkYTU3YTlhOGIxN2E4ZTYzIjoiMjAyNi0xMi0zMFQwNTowMToxNy4wNjYyMTJaIn19.DfFOVqfVvKHEU4cMZE9YUYn0ZOLK8e3sc36nqsbSXb90cTvQY6q2sMEHh_1KPBBLrN6HEIqftR1DtIfT1jTrCA');
INSERT INTO "checkpoints" VALUES(2,0,'eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tY2hlY2twb2ludCJ9.eyJudW1iZXIiOjIsInByZXZpb3VzIjoiZmZmNmZkMzliN2UyNDBkMmFmMjg5YmJkOGYxYWRiMjFmYWI1YmVkMTUzOTllODBjZWE0ZTg5NTkyM2Y0MTM3ZCIsImNyZWF0ZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MTguMzIzMDE2WiIsImhlYWRzIjp7fSwiY3JlYXRlZCI6e30sImNoYW5nZXMiOnsiNmVkZmMxNGViZjZiMzFiMTg1YzY0ZTdhMTU0NzdmOTllZDE2MWFlZjYyMGQyOTg1YTliYmViNWVjZDA4Mjc5ZSI6IjIwMjYtMTItMzBUMDU6MDE6MTguMjk5NjU2WiJ9fQ._tNxkC4Y8TeT0_vM2_BVZMkumlOfy01zYvTXWo7EkuU_JZYFWqry_jNMQROAL8RTV9y13yzchvpnva0d8HH3BA');
INSERT INTO "checkpoints" VALUES(3,0,'eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tY2hlY2twb2ludCJ9.eyJudW1iZXIiOjMsInByZXZpb3VzIjoiY2U4ZmZjNTYwMWFiZDgxNDFiMGNlMTAzMzYwN2EyNTc3MzFkNzQ1NmU5YjNhMDc1YWI2MTNiODE2NDM1MmQwYiIsImNyZWF0ZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MTkuNjgzNTk4WiIsImhlYWRzIjp7fSwiY3JlYXRlZCI6e30sImNoYW5nZXMiOnsiMmI1NWZmZjc0YjJjYTc1YzdiNWNlMDZlNzY0NDk2MWI0YzdkYjNiZDQ4NWQ3YzdmZjQ1ZWNmNDE0OTIyNjk5YiI6IjIwMjYtMTItMzBUMDU6MDE6MTkuNjc1MDU0WiJ9fQ.-l_vVDuLi6wC0O6JKmyhv-rfTcg6ImbAY_V1ynJmIysWYX73_II611IQQYgskf8Y_UuNQ2hpSTogOFRY-W-3AA');
INSERT INTO "checkpoints" VALUES(4,15,'eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tY2hlY2twb2ludCJ9.eyJudW1iZXIiOjQsInByZXZpb3VzIjoiYmIwMjlhMzFiMWVhZDNmMjU5ZWVlZmQyYWI4NGJjNTkwNDQyNDVlMGE1MDEzZGI5MTA1NGE4Yzk1MGFhZTIxOSIsImNyZWF0ZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTcwNDY4WiIsImhlYWRzIjp7IjI5MmMzNDNiYjI0MWViMGY1ZWFlYmNiZCI6IjY2OWJkNzc0ZmZjMzVlZTJhZGRkZDUzZDk4YjM1ODc0MzE5ZmExNmQ0Zjg3Y2EzYTU0NWQxYzdlMmRhYmI4MGIiLCJhYTQyNzUzMGRhMjNhMTI3NWM2ZmE3NWYiOiJlYjM5ZmNhNjQ4ZmRhYmU3NThhMmY0ZWU5NDdhNThmMWY2ZTQ0MWNjYzMzZWFkNzY2ODBmNGNiZmYwYTUyZDAwIiwiYzY2NDBhODlkZjBmYjkxODIyMGIyYzc2IjoiNTA0MTQ2ODJiYzQ3NjA4OTFhMzE3Y2I2ODk4YjAzNWI3NWU0YjdhZjRjYTllNmRkMTgwYTgzZjdmNTBmMWY0OCIsImRkMmEyOTBmYWM0Yjc0MjA0YmRkZjYyNiI6IjRhNTczMjQ1MDNjNDU3NWUyODk2MmY3MTM3ZDcxZGI3M2RhMmQ0YjdlOTg4MjA1ZDgyY2IzNTFhOTMxY2U0NDciLCJiNjFjODZhZWY2YzY1YTYxYzM3ZTc4OTUiOiI3Zjc5ZDNlYmEzOGIwYzUxYWE4MmE2MDU2ODI5MzVlMWY1ODJkYTE0M2NhM2ZjZjBjZjhiMjQ4MmI1NWU0Y2YwIiwiOWE0ZDRlZjBjYjIzNjdmYWExNDQyYzYzIjoiMzgyNjYxMjQ5MTNmYzlmYjViMDhkMDBmZDcwZmI2MjcyM2ExOWUwNzc2Mjk4MDU2YTQ0M2IzMDcxN2RiNDZjNiJ9LCJjcmVhdGVkIjp7IjI5MmMzNDNiYjI0MWViMGY1ZWFlYmNiZCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNDAxMjkwWiIsImFhNDI3NTMwZGEyM2ExMjc1YzZmYTc1ZiI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNDM2NzY2WiIsImM2NjQwYTg5ZGYwZmI5MTgyMjBiMmM3NiI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTAyNDQ3WiIsImRkMmEyOTBmYWM0Yjc0MjA0YmRkZjYyNiI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTEwMDk0WiIsImI2MWM4NmFlZjZjNjVhNjFjMzdlNzg5NSI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTQ3Mjc4WiIsIjlhNGQ0ZWYwY2IyMzY3ZmFhMTQ0MmM2MyI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTU1NTY5WiJ9LCJjaGFuZ2VzIjp7IjJlZDBiMDk0YTJjOGZiMGU4YjgyYWUyNDdjMzM2ODY4YzFlZGMxOTEwM2Y0ZTRhYzY2MjJhNmIwYTI0NGI4NWQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjM5MzkzNVoiLCJkMGE5MTdiZmNmM2ZiN2VkYjBiOGFmMGYxYWMyZTE2NzkwZTcyYjY3ZjY3NDY5YmFkNGRkODMyYjg5ZmY0YzgwIjoiMjAyNi0xMi0zMFQwNTowMToyMS41MzcxMjNaIiwiYjljNmRiZDY2M2U5N2NhYzkxYzE2OTgzZDBmYzgyMWQ3NjQ1ZmZiYWJmNDhkNmU0ZDUzZjZiZWU3ZTRjMGZkOCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTY2NjQ2WiJ9fQ.HB5rZOXsOoGeYyg6glaai7AgmlvFabdsHhs35pP8iDicACdMeA41FeatK4pOGRI7LzwvVbTPl-Weg9B3SPbvAg');
CREATE TABLE denials (
    mark TEXT NOT NULL,
    call_id TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (mark, call_id)
);
INSERT INTO "denials" VALUES('de03f67b63563d6ac4bb31079558b889','c6640a89df0fb918220b2c76',1.79860688150437593455e+09);
INSERT INTO "denials" VALUES('7c7a6e9f42bbdbf43107acb01657ed2c','c6640a89df0fb918220b2c76',1.79860688150437593455e+09);
CREATE TABLE devices (id TEXT PRIMARY KEY, person TEXT NOT NULL, record TEXT NOT NULL, tenant TEXT NOT NULL DEFAULT '');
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
INSERT INTO "grant_uses" VALUES('5c6581ba828ae3a53510a0ea',1,'{"callId":"b61c86aef6c65a61c37e7895","at":"2026-12-30T05:01:21.547278Z"}');
CREATE TABLE grants (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    tool TEXT,
    agent TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
, tenant TEXT NOT NULL DEFAULT '');
INSERT INTO "grants" VALUES(1,'5c6581ba828ae3a53510a0ea',NULL,'default','',1.79861048152901697159e+09,'{"id":"5c6581ba828ae3a53510a0ea","state":"spent","reach":"For 1h, up to 1 call of transfer by the agent default in any chat will run without asking, where amount is 3000, to is \"dan\" and pin is \"[secret 4dc85c1985993271074a8c14706b5534]\".","by":"ana","authentication":"asserted","credential":null,"createdAt":"2026-12-30T05:01:21.529017Z","expiresAt":"2026-12-30T06:01:21.529017Z","callId":"dd2a290fac4b74204bddf626","name":"transfer","server":null,"agent":"default","user":null,"chatId":null,"toolHash":"bda47a17e63b22ece49f84c1a3ded292b37dbb249d821700043c466be26db17f","same":{"amount":3000,"to":"dan","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"vary":[],"atMost":{},"when":null,"places":"97294f05c3603881a6466e787eb8726dde04588d242bea02914b0f0a8e12bdb2","maxUses":1,"uses":1,"total":{},"spent":{},"endedAt":"2026-12-30T05:01:21.547278Z","endedBy":null}','');
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    call_id TEXT NOT NULL,
    events TEXT NOT NULL,
    signature TEXT
);
INSERT INTO "journal" VALUES(1,'292c343bb241eb0f5eaebcbd','{"callId":"292c343bb241eb0f5eaebcbd","number":1,"type":"proposed","state":"proposed","at":"2026-12-30T05:01:21.401290Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"cc47bfb1bf609fca26b63498fcf10a701b20008b92f5c690d3a8051866d065b9"}}
{"callId":"292c343bb241eb0f5eaebcbd","number":2,"type":"allowed","state":"approved","at":"2026-12-30T05:01:21.401290Z","previous":"f688438bfd8b4f278c44358f29baba98e56cd18e1a0571b1e01bce7b7c0ffd93","data":{"reason":"rule ''small'' allows it"}}
{"callId":"292c343bb241eb0f5eaebcbd","number":3,"type":"claimed","state":"running","at":"2026-12-30T05:01:21.401290Z","previous":"377fd50c0b3112565fc84e1bd8c643f92c34f9a46c26360cd5b66023fafdf532","data":{"inputHash":"cc47bfb1bf609fca26b63498fcf10a701b20008b92f5c690d3a8051866d065b9","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(2,'292c343bb241eb0f5eaebcbd','{"callId":"292c343bb241eb0f5eaebcbd","number":4,"type":"succeeded","state":"succeeded","at":"2026-12-30T05:01:21.407455Z","previous":"2f9580621718a91e0178304bc5b434d83dda1c333997d6c84c2adafa4e3f4809","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjIsImNhbGxJZCI6IjI5MmMzNDNiYjI0MWViMGY1ZWFlYmNiZCIsInRvb2xDYWxsSWQiOiJmaXJzdCIsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiY2M0N2JmYjFiZjYwOWZjYTI2YjYzNDk4ZmNmMTBhNzAxYjIwMDA4YjkyZjVjNjkwZDNhODA1MTg2NmQwNjViOSIsIm9yaWdpbmFsSW5wdXRIYXNoIjpudWxsLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsic21hbGwiXSwicmVxdWlyZW1lbnRzIjpbXSwiZGVjaXNpb25zIjpbXSwicmV2YWxpZGF0aW9uIjp7InJlc3VsdCI6InBhc3NlZCIsImNoZWNrZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNDAxMjkwWiIsImNoYW5nZXMiOltdfSwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6IjBmZWRlZjYzMDNhYTY0NDMzOTQ2ZmRjYzFlY2YyZDJjMWM3YjJlOWVmNWQ2ZDk1ZjI0NmE4M2VlMzIzYTFjMzciLCJyZXN1bHRLZXB0Ijp0cnVlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjQwMTI5MFoiLCJzdGFydGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjQwMTI5MFoiLCJlbmRlZEF0IjoiMjAyNi0xMi0zMFQwNTowMToyMS40MDc0NTVaIiwiZXZlbnRDb3VudCI6NCwiaGVhZCI6IjY2OWJkNzc0ZmZjMzVlZTJhZGRkZDUzZDk4YjM1ODc0MzE5ZmExNmQ0Zjg3Y2EzYTU0NWQxYzdlMmRhYmI4MGIifQ.VK2cmAgk2J4YdszjftIdJiafmlScQBBCPtJiFzGNrVGlyMBULcNdMsFlLw9P8JcAm6Tl-zlT0jgeuOM95WSHBg');
INSERT INTO "journal" VALUES(3,'aa427530da23a1275c6fa75f','{"callId":"aa427530da23a1275c6fa75f","number":1,"type":"proposed","state":"proposed","at":"2026-12-30T05:01:21.436766Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"31437fd80bf9ba87c5d98d691f48b531596faea0db06872e960188e1be310266"}}
{"callId":"aa427530da23a1275c6fa75f","number":2,"type":"requested","state":"pending","at":"2026-12-30T05:01:21.436766Z","previous":"7549a886bcfe8083c63bb99a36bede37f46c7800d620554e39c90924f30bd216","data":{"reason":"rule ''large'' asks","requestId":"b2a790aaa5e19c2124b3a9e7","inputHash":"31437fd80bf9ba87c5d98d691f48b531596faea0db06872e960188e1be310266"}}',NULL);
INSERT INTO "journal" VALUES(4,'aa427530da23a1275c6fa75f','{"callId":"aa427530da23a1275c6fa75f","number":3,"type":"approved","state":"approved","at":"2026-12-30T05:01:21.465500Z","previous":"8107b56492573f588f83684fd5758e2b6eef324f236b479b0d433a9384f880d5","data":{"by":"ana","decision":{"requestId":"b2a790aaa5e19c2124b3a9e7","by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.465500Z","authentication":"asserted","inputHash":"b04e0b74fe3ea704534913390a8dae756a4d9f96fd0c1b2b503f4fe788f9e787","reason":null,"edited":["amount"],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}}}',NULL);
INSERT INTO "journal" VALUES(5,'aa427530da23a1275c6fa75f','{"callId":"aa427530da23a1275c6fa75f","number":4,"type":"claimed","state":"running","at":"2026-12-30T05:01:21.487131Z","previous":"1ced4d6d61e61a9f77816fe120b321b1b9b29da087dde2572cb471253835a2a1","data":{"inputHash":"b04e0b74fe3ea704534913390a8dae756a4d9f96fd0c1b2b503f4fe788f9e787","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(6,'aa427530da23a1275c6fa75f','{"callId":"aa427530da23a1275c6fa75f","number":5,"type":"succeeded","state":"succeeded","at":"2026-12-30T05:01:21.494760Z","previous":"7ab6006f14b350e57d687a05bdf840531d64f103c46d5e9be359c97552e847cc","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjIsImNhbGxJZCI6ImFhNDI3NTMwZGEyM2ExMjc1YzZmYTc1ZiIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiYjA0ZTBiNzRmZTNlYTcwNDUzNDkxMzM5MGE4ZGFlNzU2YTRkOWY5NmZkMGMxYjJiNTAzZjRmZTc4OGY5ZTc4NyIsIm1hc2tlZElucHV0SGFzaCI6IjZlOTkzM2FhY2VjNjMzY2I4ZTk2OWVlY2NlNzZhMjJjM2U3OThiYzhkYWUyNDQwYTYyZDU0OTRmYjhmYWM3ZDgiLCJvcmlnaW5hbElucHV0SGFzaCI6Ijk0ZDkzOTU4NDUzNThiMzBmMTIyMmU1NDMyNDUyZDRjMjU4YmUzMjk1Zjc0OTg2YmZmNzIxZDE0ZDU4NmZkYjMiLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsibGFyZ2UiXSwicmVxdWlyZW1lbnRzIjpbeyJhcHByb3ZlcnMiOlsiZ3JvdXA6ZmluYW5jZSJdLCJxdW9ydW0iOjEsInBlckdyb3VwIjpbXSwiZXhjbHVkZWQiOltdLCJuZWVkc1JlYXNvbiI6ZmFsc2UsIm5lZWRzUGFzc2tleSI6ZmFsc2UsImVzY2FsYXRpb25zIjpbXSwicmVtaW5kZXJzIjpbXX1dLCJkZWNpc2lvbnMiOlt7InJlcXVlc3RJZCI6ImIyYTc5MGFhYTVlMTljMjEyNGIzYTllNyIsImJ5IjoiYW5hIiwidmVyZGljdCI6ImFwcHJvdmUiLCJkZWNpZGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjQ2NTUwMFoiLCJhdXRoZW50aWNhdGlvbiI6ImFzc2VydGVkIiwiaW5wdXRIYXNoIjoiYjA0ZTBiNzRmZTNlYTcwNDUzNDkxMzM5MGE4ZGFlNzU2YTRkOWY5NmZkMGMxYjJiNTAzZjRmZTc4OGY5ZTc4NyIsInJlYXNvbiI6bnVsbCwiZWRpdGVkIjpbImFtb3VudCJdLCJwYXlsb2FkIjpudWxsLCJncmFudCI6bnVsbCwiZ3JvdXBzIjpbImZpbmFuY2UiXSwicGFzc2tleSI6bnVsbCwiY3JlZGVudGlhbCI6bnVsbH1dLCJyZXZhbGlkYXRpb24iOnsicmVzdWx0IjoicGFzc2VkIiwiY2hlY2tlZEF0IjoiMjAyNi0xMi0zMFQwNTowMToyMS40ODcxMzFaIiwiY2hhbmdlcyI6W119LCJzZXR0bGVtZW50IjpudWxsLCJyZXN1bHRIYXNoIjoiMGZlZGVmNjMwM2FhNjQ0MzM5NDZmZGNjMWVjZjJkMmMxYzdiMmU5ZWY1ZDZkOTVmMjQ2YTgzZWUzMjNhMWMzNyIsInJlc3VsdEtlcHQiOnRydWUsImNyZWF0ZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNDM2NzY2WiIsInN0YXJ0ZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNDg3MTMxWiIsImVuZGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjQ5NDc2MFoiLCJldmVudENvdW50Ijo1LCJoZWFkIjoiZWIzOWZjYTY0OGZkYWJlNzU4YTJmNGVlOTQ3YTU4ZjFmNmU0NDFjY2MzM2VhZDc2NjgwZjRjYmZmMGE1MmQwMCJ9.qBWuDOzodC5QxG0u7YlW5X6-DyghkxdUPpY9GANrq9Kqhl1aQIv43pqR29aF0s2CF2NSldApHo5qAOAXJAHjDw');
INSERT INTO "journal" VALUES(7,'c6640a89df0fb918220b2c76','{"callId":"c6640a89df0fb918220b2c76","number":1,"type":"proposed","state":"proposed","at":"2026-12-30T05:01:21.502447Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1"}}
{"callId":"c6640a89df0fb918220b2c76","number":2,"type":"requested","state":"pending","at":"2026-12-30T05:01:21.502447Z","previous":"f4c9fbb0e059226adf7e33f4c71df432b4e35311b973d48435d5577a409f7cea","data":{"reason":"rule ''large'' asks","requestId":"b4018cd96a448f4ed987fdf6","inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1"}}',NULL);
INSERT INTO "journal" VALUES(8,'c6640a89df0fb918220b2c76','{"callId":"c6640a89df0fb918220b2c76","number":3,"type":"denied","state":"denied","at":"2026-12-30T05:01:21.504376Z","previous":"4bfda82315439771a38dc840430d9d3c3bd38049812912464fb69ac031600a40","data":{"reason":"No.","by":"ana","decision":{"requestId":"b4018cd96a448f4ed987fdf6","by":"ana","verdict":"deny","decidedAt":"2026-12-30T05:01:21.504376Z","authentication":"asserted","inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1","reason":"No.","edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjIsImNhbGxJZCI6ImM2NjQwYTg5ZGYwZmI5MTgyMjBiMmM3NiIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6ImRlbmllZCIsInJlYXNvbiI6Ik5vLiIsImlucHV0SGFzaCI6IjQzYTRlNTYzY2I3M2Y2ZTY1ZTAzN2I3NWJhN2ZkNmI5YmE2NjczOGZmNTY2ZDRkMjYxMWJlNmFjZDgwZmQ3YzEiLCJvcmlnaW5hbElucHV0SGFzaCI6bnVsbCwidG9vbFZlcnNpb24iOiIxIiwic2NoZW1hSGFzaCI6ImM0ZGZiODI5M2YwMDBmNGNhYmNlMDU2OTRiYTc5MjY3ZDc4YzY5YzQyMDg3NTAwOTljY2RjMTMzMzljMDk1NTUiLCJndWFyZHMiOltdLCJwb2xpY3lWZXJzaW9uIjoiZDM0Zjc4MjQ3ODg1OWRiZSIsInJ1bGVzIjpbImxhcmdlIl0sInJlcXVpcmVtZW50cyI6W3siYXBwcm92ZXJzIjpbImdyb3VwOmZpbmFuY2UiXSwicXVvcnVtIjoxLCJwZXJHcm91cCI6W10sImV4Y2x1ZGVkIjpbXSwibmVlZHNSZWFzb24iOmZhbHNlLCJuZWVkc1Bhc3NrZXkiOmZhbHNlLCJlc2NhbGF0aW9ucyI6W10sInJlbWluZGVycyI6W119XSwiZGVjaXNpb25zIjpbeyJyZXF1ZXN0SWQiOiJiNDAxOGNkOTZhNDQ4ZjRlZDk4N2ZkZjYiLCJieSI6ImFuYSIsInZlcmRpY3QiOiJkZW55IiwiZGVjaWRlZEF0IjoiMjAyNi0xMi0zMFQwNTowMToyMS41MDQzNzZaIiwiYXV0aGVudGljYXRpb24iOiJhc3NlcnRlZCIsImlucHV0SGFzaCI6IjQzYTRlNTYzY2I3M2Y2ZTY1ZTAzN2I3NWJhN2ZkNmI5YmE2NjczOGZmNTY2ZDRkMjYxMWJlNmFjZDgwZmQ3YzEiLCJyZWFzb24iOiJOby4iLCJlZGl0ZWQiOltdLCJwYXlsb2FkIjpudWxsLCJncmFudCI6bnVsbCwiZ3JvdXBzIjpbImZpbmFuY2UiXSwicGFzc2tleSI6bnVsbCwiY3JlZGVudGlhbCI6bnVsbH1dLCJyZXZhbGlkYXRpb24iOm51bGwsInNldHRsZW1lbnQiOm51bGwsInJlc3VsdEhhc2giOm51bGwsInJlc3VsdEtlcHQiOmZhbHNlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjUwMjQ0N1oiLCJzdGFydGVkQXQiOm51bGwsImVuZGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjUwNDM3NloiLCJldmVudENvdW50IjozLCJoZWFkIjoiNTA0MTQ2ODJiYzQ3NjA4OTFhMzE3Y2I2ODk4YjAzNWI3NWU0YjdhZjRjYTllNmRkMTgwYTgzZjdmNTBmMWY0OCJ9.sVF-r9xxJ_-clnGTYn9TX3RiJQ3n5gk6askIRnjdoRPMDSq1imQSm3DcSFnuYMicTICdA7XoYF47BmraYjXVDA');
INSERT INTO "journal" VALUES(9,'dd2a290fac4b74204bddf626','{"callId":"dd2a290fac4b74204bddf626","number":1,"type":"proposed","state":"proposed","at":"2026-12-30T05:01:21.510094Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0"}}
{"callId":"dd2a290fac4b74204bddf626","number":2,"type":"requested","state":"pending","at":"2026-12-30T05:01:21.510094Z","previous":"02245b74a872767a0fd4329900e8a1c1390772ba53a5b0d77dfa4e7b426d75fa","data":{"reason":"rule ''large'' asks","requestId":"667a6a7ee803b440953c00b9","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0"}}',NULL);
INSERT INTO "journal" VALUES(10,'dd2a290fac4b74204bddf626','{"callId":"dd2a290fac4b74204bddf626","number":3,"type":"approved","state":"approved","at":"2026-12-30T05:01:21.534306Z","previous":"e402db3550c1f1651989f4616988bdb44868a2236e0c9a16ffd707756bb9fd0c","data":{"by":"ana","decision":{"requestId":"667a6a7ee803b440953c00b9","by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.534306Z","authentication":"asserted","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","reason":null,"edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}}}',NULL);
INSERT INTO "journal" VALUES(11,'dd2a290fac4b74204bddf626','{"callId":"dd2a290fac4b74204bddf626","number":4,"type":"claimed","state":"running","at":"2026-12-30T05:01:21.539204Z","previous":"2601b9c93d4faeccd1726a20bca49685f91e7568fc01691f7696888f95f6b26a","data":{"inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(12,'dd2a290fac4b74204bddf626','{"callId":"dd2a290fac4b74204bddf626","number":5,"type":"succeeded","state":"succeeded","at":"2026-12-30T05:01:21.541676Z","previous":"e686b928cc9dfc473b56c1fb0d339532245983b7a4c3d8ee9bb4cdc2f91b1750","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjIsImNhbGxJZCI6ImRkMmEyOTBmYWM0Yjc0MjA0YmRkZjYyNiIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiMWNhMTRhYzNhMGMzMTU4ZmM4NzE1YTIwNWZmYTMxYTA2NmIyNTRjZTg4YmY5YTBjNzA2NzdlMDg4NzgwMmJiMCIsIm9yaWdpbmFsSW5wdXRIYXNoIjpudWxsLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsibGFyZ2UiXSwicmVxdWlyZW1lbnRzIjpbeyJhcHByb3ZlcnMiOlsiZ3JvdXA6ZmluYW5jZSJdLCJxdW9ydW0iOjEsInBlckdyb3VwIjpbXSwiZXhjbHVkZWQiOltdLCJuZWVkc1JlYXNvbiI6ZmFsc2UsIm5lZWRzUGFzc2tleSI6ZmFsc2UsImVzY2FsYXRpb25zIjpbXSwicmVtaW5kZXJzIjpbXX1dLCJkZWNpc2lvbnMiOlt7InJlcXVlc3RJZCI6IjY2N2E2YTdlZTgwM2I0NDA5NTNjMDBiOSIsImJ5IjoiYW5hIiwidmVyZGljdCI6ImFwcHJvdmUiLCJkZWNpZGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjUzNDMwNloiLCJhdXRoZW50aWNhdGlvbiI6ImFzc2VydGVkIiwiaW5wdXRIYXNoIjoiMWNhMTRhYzNhMGMzMTU4ZmM4NzE1YTIwNWZmYTMxYTA2NmIyNTRjZTg4YmY5YTBjNzA2NzdlMDg4NzgwMmJiMCIsInJlYXNvbiI6bnVsbCwiZWRpdGVkIjpbXSwicGF5bG9hZCI6bnVsbCwiZ3JhbnQiOm51bGwsImdyb3VwcyI6WyJmaW5hbmNlIl0sInBhc3NrZXkiOm51bGwsImNyZWRlbnRpYWwiOm51bGx9XSwicmV2YWxpZGF0aW9uIjp7InJlc3VsdCI6InBhc3NlZCIsImNoZWNrZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTM5MjA0WiIsImNoYW5nZXMiOltdfSwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6IjBmZWRlZjYzMDNhYTY0NDMzOTQ2ZmRjYzFlY2YyZDJjMWM3YjJlOWVmNWQ2ZDk1ZjI0NmE4M2VlMzIzYTFjMzciLCJyZXN1bHRLZXB0Ijp0cnVlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjUxMDA5NFoiLCJzdGFydGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjUzOTIwNFoiLCJlbmRlZEF0IjoiMjAyNi0xMi0zMFQwNTowMToyMS41NDE2NzZaIiwiZXZlbnRDb3VudCI6NSwiaGVhZCI6IjRhNTczMjQ1MDNjNDU3NWUyODk2MmY3MTM3ZDcxZGI3M2RhMmQ0YjdlOTg4MjA1ZDgyY2IzNTFhOTMxY2U0NDcifQ.VECR5ggDL41I0g6OmX5N7a01aF9clasOjBngC_vqUHxYxV0WsC5ge4_pnljdTOrPjwOywFveOulwGjz11P_3AQ');
INSERT INTO "journal" VALUES(13,'b61c86aef6c65a61c37e7895','{"callId":"b61c86aef6c65a61c37e7895","number":1,"type":"proposed","state":"proposed","at":"2026-12-30T05:01:21.547278Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0"}}
{"callId":"b61c86aef6c65a61c37e7895","number":2,"type":"approved","state":"approved","at":"2026-12-30T05:01:21.547278Z","previous":"663fd45fe465d217447f10f080fbacbe5840d216e0135f0a5a98e84a32564429","data":{"reason":"grant 5c6581ba828ae3a53510a0ea covers it","by":"ana","decision":{"requestId":null,"by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.547278Z","authentication":"asserted","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","reason":null,"edited":[],"payload":null,"grant":"5c6581ba828ae3a53510a0ea","groups":[],"passkey":null,"credential":null}}}
{"callId":"b61c86aef6c65a61c37e7895","number":3,"type":"claimed","state":"running","at":"2026-12-30T05:01:21.547278Z","previous":"6cf676f0f9c6dbfc74da03315d06b57b72fda8c6a053611b1def5f872eb1c955","data":{"inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","policyVersion":"d34f782478859dbe"}}',NULL);
INSERT INTO "journal" VALUES(14,'b61c86aef6c65a61c37e7895','{"callId":"b61c86aef6c65a61c37e7895","number":4,"type":"succeeded","state":"succeeded","at":"2026-12-30T05:01:21.552730Z","previous":"9736b48fd7a2884e9445050f33623e404b089cd32374b837d29b260650f0d054","data":{"resultHash":"0fedef6303aa64433946fdcc1ecf2d2c1c7b2e9ef5d6d95f246a83ee323a1c37"}}','eyJhbGciOiAiRWQyNTUxOSIsICJraWQiOiAiT2FQUjZ1Uk9WT3hhaGNQQWEtZVhMQWlkbHNyUTlaRDhOY2NabVh0Q1M3cyIsICJ0eXAiOiAic2F5c28tcmVjZWlwdCJ9.eyJmb3JtYXQiOjIsImNhbGxJZCI6ImI2MWM4NmFlZjZjNjVhNjFjMzdlNzg5NSIsInRvb2xDYWxsSWQiOm51bGwsIm5hbWUiOiJ0cmFuc2ZlciIsInNlcnZlciI6bnVsbCwib3JpZ2luIjoicHl0aG9uIiwiYWdlbnQiOiJkZWZhdWx0IiwiYWdlbnRQYXRoIjpbXSwidXNlciI6bnVsbCwiY2hhdElkIjpudWxsLCJzdGF0ZSI6InN1Y2NlZWRlZCIsInJlYXNvbiI6bnVsbCwiaW5wdXRIYXNoIjoiMWNhMTRhYzNhMGMzMTU4ZmM4NzE1YTIwNWZmYTMxYTA2NmIyNTRjZTg4YmY5YTBjNzA2NzdlMDg4NzgwMmJiMCIsIm9yaWdpbmFsSW5wdXRIYXNoIjpudWxsLCJ0b29sVmVyc2lvbiI6IjEiLCJzY2hlbWFIYXNoIjoiYzRkZmI4MjkzZjAwMGY0Y2FiY2UwNTY5NGJhNzkyNjdkNzhjNjljNDIwODc1MDA5OWNjZGMxMzMzOWMwOTU1NSIsImd1YXJkcyI6W10sInBvbGljeVZlcnNpb24iOiJkMzRmNzgyNDc4ODU5ZGJlIiwicnVsZXMiOlsibGFyZ2UiXSwicmVxdWlyZW1lbnRzIjpbeyJhcHByb3ZlcnMiOlsiZ3JvdXA6ZmluYW5jZSJdLCJxdW9ydW0iOjEsInBlckdyb3VwIjpbXSwiZXhjbHVkZWQiOltdLCJuZWVkc1JlYXNvbiI6ZmFsc2UsIm5lZWRzUGFzc2tleSI6ZmFsc2UsImVzY2FsYXRpb25zIjpbXSwicmVtaW5kZXJzIjpbXX1dLCJkZWNpc2lvbnMiOlt7InJlcXVlc3RJZCI6bnVsbCwiYnkiOiJhbmEiLCJ2ZXJkaWN0IjoiYXBwcm92ZSIsImRlY2lkZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTQ3Mjc4WiIsImF1dGhlbnRpY2F0aW9uIjoiYXNzZXJ0ZWQiLCJpbnB1dEhhc2giOiIxY2ExNGFjM2EwYzMxNThmYzg3MTVhMjA1ZmZhMzFhMDY2YjI1NGNlODhiZjlhMGM3MDY3N2UwODg3ODAyYmIwIiwicmVhc29uIjpudWxsLCJlZGl0ZWQiOltdLCJwYXlsb2FkIjpudWxsLCJncmFudCI6IjVjNjU4MWJhODI4YWUzYTUzNTEwYTBlYSIsImdyb3VwcyI6W10sInBhc3NrZXkiOm51bGwsImNyZWRlbnRpYWwiOm51bGx9XSwicmV2YWxpZGF0aW9uIjp7InJlc3VsdCI6InBhc3NlZCIsImNoZWNrZWRBdCI6IjIwMjYtMTItMzBUMDU6MDE6MjEuNTQ3Mjc4WiIsImNoYW5nZXMiOltdfSwic2V0dGxlbWVudCI6bnVsbCwicmVzdWx0SGFzaCI6IjBmZWRlZjYzMDNhYTY0NDMzOTQ2ZmRjYzFlY2YyZDJjMWM3YjJlOWVmNWQ2ZDk1ZjI0NmE4M2VlMzIzYTFjMzciLCJyZXN1bHRLZXB0Ijp0cnVlLCJjcmVhdGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjU0NzI3OFoiLCJzdGFydGVkQXQiOiIyMDI2LTEyLTMwVDA1OjAxOjIxLjU0NzI3OFoiLCJlbmRlZEF0IjoiMjAyNi0xMi0zMFQwNTowMToyMS41NTI3MzBaIiwiZXZlbnRDb3VudCI6NCwiaGVhZCI6IjdmNzlkM2ViYTM4YjBjNTFhYTgyYTYwNTY4MjkzNWUxZjU4MmRhMTQzY2EzZmNmMGNmOGIyNDgyYjU1ZTRjZjAifQ.fxRaM1vhPIS-x06qo9MgmFG80V8XNjLnnRJBo8AkCFQ2wqe6LQhRdnpOKxq_N6o5KUmEro1C5lFJj3HIq4AgCg');
INSERT INTO "journal" VALUES(15,'9a4d4ef0cb2367faa1442c63','{"callId":"9a4d4ef0cb2367faa1442c63","number":1,"type":"proposed","state":"proposed","at":"2026-12-30T05:01:21.555569Z","previous":"","data":{"name":"transfer","agent":"default","inputHash":"753e2931b7a3b6997bb1d085e79df81e3dc24f75ac19002a2b43414f3b6c0c08"}}
{"callId":"9a4d4ef0cb2367faa1442c63","number":2,"type":"requested","state":"pending","at":"2026-12-30T05:01:21.555569Z","previous":"2743c7413d8a205712affad0f0ef4dcc94c000e69d7c672f310543ba2730230c","data":{"reason":"rule ''large'' asks","requestId":"10a246c915619a733d05036e","inputHash":"753e2931b7a3b6997bb1d085e79df81e3dc24f75ac19002a2b43414f3b6c0c08"}}',NULL);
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
    problem TEXT, tenant TEXT NOT NULL DEFAULT '',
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
, tenant TEXT NOT NULL DEFAULT '');
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY,
    request_id TEXT NOT NULL,
    event TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
, tenant TEXT NOT NULL DEFAULT '');
CREATE TABLE pauses (scope TEXT PRIMARY KEY, record TEXT NOT NULL, tenant TEXT NOT NULL DEFAULT '');
INSERT INTO "pauses" VALUES('[null,"wipe","ana"]','{"agent":null,"tool":"wipe","by":"ana","reason":null,"createdAt":"2026-12-30T05:01:21.558972Z"}','');
CREATE TABLE people (
    tenant TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL,
    email TEXT,
    slack_id TEXT,
    subject TEXT,
    record TEXT NOT NULL,
    PRIMARY KEY (tenant, name),
    UNIQUE (tenant, email),
    UNIQUE (tenant, slack_id),
    UNIQUE (tenant, subject)
);
INSERT INTO "people" VALUES('','ana',NULL,NULL,NULL,'{"name":"ana","role":"approver","groups":["finance"],"providerGroups":[],"email":null,"slackId":null,"subject":null,"otherNames":[],"isFromProvider":false,"passkeys":[],"removed":false,"revokedAt":null,"revocations":[{"id":"d42e98f3294e36b53368f62c","createdAt":"2026-12-30T05:01:18.299437Z","revokedAt":"2026-12-30T05:01:19.676380Z"}]}');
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
INSERT INTO "policy_files" VALUES('4a691e2f7f4e7808f385d5d919f57da7','d34f782478859dbe');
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
, tenant TEXT NOT NULL DEFAULT '');
INSERT INTO "requests" VALUES(1,'b2a790aaa5e19c2124b3a9e7','aa427530da23a1275c6fa75f','default',NULL,'approved','{"id":"b2a790aaa5e19c2124b3a9e7","callId":"aa427530da23a1275c6fa75f","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":5000,"to":"https://bank.example/?token=[secret]","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"31437fd80bf9ba87c5d98d691f48b531596faea0db06872e960188e1be310266","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=5000, to=\"https://bank.example/?token=[secret]\", pin=\"[secret 4dc85c1985993271074a8c14706b5534]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"approved","decisions":[{"requestId":"b2a790aaa5e19c2124b3a9e7","by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.465500Z","authentication":"asserted","inputHash":"b04e0b74fe3ea704534913390a8dae756a4d9f96fd0c1b2b503f4fe788f9e787","reason":null,"edited":["amount"],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}],"createdAt":"2026-12-30T05:01:21.436766Z","expiresAt":"2036-12-27T05:01:21.436766Z"}','');
INSERT INTO "requests" VALUES(2,'b4018cd96a448f4ed987fdf6','c6640a89df0fb918220b2c76','default',NULL,'denied','{"id":"b4018cd96a448f4ed987fdf6","callId":"c6640a89df0fb918220b2c76","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":9000,"to":"eve","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=9000, to=\"eve\", pin=\"[secret 4dc85c1985993271074a8c14706b5534]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"denied","decisions":[{"requestId":"b4018cd96a448f4ed987fdf6","by":"ana","verdict":"deny","decidedAt":"2026-12-30T05:01:21.504376Z","authentication":"asserted","inputHash":"43a4e563cb73f6e65e037b75ba7fd6b9ba66738ff566d4d2611be6acd80fd7c1","reason":"No.","edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}],"createdAt":"2026-12-30T05:01:21.502447Z","expiresAt":"2036-12-27T05:01:21.502447Z"}','');
INSERT INTO "requests" VALUES(3,'667a6a7ee803b440953c00b9','dd2a290fac4b74204bddf626','default',NULL,'approved','{"id":"667a6a7ee803b440953c00b9","callId":"dd2a290fac4b74204bddf626","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":3000,"to":"dan","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=3000, to=\"dan\", pin=\"[secret 4dc85c1985993271074a8c14706b5534]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"approved","decisions":[{"requestId":"667a6a7ee803b440953c00b9","by":"ana","verdict":"approve","decidedAt":"2026-12-30T05:01:21.534306Z","authentication":"asserted","inputHash":"1ca14ac3a0c3158fc8715a205ffa31a066b254ce88bf9a0c70677e0887802bb0","reason":null,"edited":[],"payload":null,"grant":null,"groups":["finance"],"passkey":null,"credential":null}],"createdAt":"2026-12-30T05:01:21.510094Z","expiresAt":"2036-12-27T05:01:21.510094Z"}','');
INSERT INTO "requests" VALUES(4,'10a246c915619a733d05036e','9a4d4ef0cb2367faa1442c63','default',NULL,'pending','{"id":"10a246c915619a733d05036e","callId":"9a4d4ef0cb2367faa1442c63","toolCallId":null,"chatId":null,"agent":"default","agentPath":[],"user":null,"name":"transfer","server":null,"origin":"python","description":null,"arguments":{"amount":4000,"to":"carl","pin":"[secret 4dc85c1985993271074a8c14706b5534]"},"inputHash":"753e2931b7a3b6997bb1d085e79df81e3dc24f75ac19002a2b43414f3b6c0c08","inputSchema":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"},"to":{"title":"To","type":"string"},"pin":{"title":"Pin","type":"string"}},"required":["amount","to","pin"],"type":"object"},"summary":"transfer(amount=4000, to=\"carl\", pin=\"[secret 4dc85c1985993271074a8c14706b5534]\")","details":null,"reason":"rule ''large'' asks","requirements":[{"approvers":["group:finance"],"quorum":1,"perGroup":[],"excluded":[],"needsReason":false,"needsPasskey":false,"escalations":[],"reminders":[]}],"editable":true,"manualApproval":true,"message":null,"metadata":null,"payload":null,"payloadSchema":null,"hasDefault":false,"supersedes":null,"changes":[],"previousArguments":null,"previousDetails":null,"firstAskedAt":null,"earlier":[],"similar":[],"state":"pending","decisions":[],"createdAt":"2026-12-30T05:01:21.555569Z","expiresAt":"2036-12-27T05:01:21.555569Z"}','');
CREATE TABLE signers (key_id TEXT PRIMARY KEY);
INSERT INTO "signers" VALUES('OaPR6uROVOxahcPAa-eXLAidlsrQ9ZD8NccZmXtCS7s');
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
, tenant TEXT NOT NULL DEFAULT '');
CREATE TABLE workers (
    tenant TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    id TEXT NOT NULL,
    edition TEXT NOT NULL,
    present_until DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (agent, tool, tenant, id)
);
CREATE INDEX calls_by_key ON calls (key_scope) WHERE key_scope IS NOT NULL;
CREATE INDEX calls_by_fingerprint ON calls (fingerprint, seq) WHERE fingerprint IS NOT NULL;
CREATE INDEX calls_by_chat ON calls (chat_id, seq) WHERE chat_id IS NOT NULL;
CREATE INDEX calls_open ON calls (state, deadline) WHERE deadline IS NOT NULL;
CREATE INDEX calls_unknown ON calls (seq) WHERE state = 'unknown';
CREATE INDEX requests_pending_by_chat ON requests (chat_id, seq, call_id)
    WHERE state = 'pending' AND chat_id IS NOT NULL;
CREATE INDEX changelog_by_kind ON changelog (kind, seq);
CREATE INDEX changelog_unsigned ON changelog (seq) WHERE checkpoint IS NULL;
CREATE INDEX notices_waiting ON notices (channel, due_at) WHERE state = 'waiting';
CREATE INDEX notices_troubled ON notices (channel) WHERE problem IS NOT NULL;
CREATE INDEX reminders_due ON reminders (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX escalations_in_order ON escalations (due_at);
CREATE INDEX grants_live ON grants (tool, expires_at) WHERE tool IS NOT NULL;
CREATE INDEX offers_in_order ON offers (agent, offered_at);
CREATE INDEX calls_damaged ON calls (seq) WHERE state = 'damaged';
CREATE INDEX calls_of_tenant ON calls (tenant, seq) WHERE tenant <> '';
CREATE INDEX calls_of_tenant_by_chat ON calls (tenant, chat_id, seq)
    WHERE tenant <> '' AND chat_id IS NOT NULL;
CREATE INDEX calls_of_tenant_open ON calls (tenant, state, deadline)
    WHERE tenant <> '' AND deadline IS NOT NULL;
CREATE INDEX calls_of_tenant_unknown ON calls (tenant, state, seq)
    WHERE tenant <> '' AND state = 'unknown';
CREATE INDEX requests_of_tenant ON requests (tenant, state, seq) WHERE tenant <> '';
CREATE INDEX requests_pending ON requests (seq, agent, chat_id, tenant) WHERE state = 'pending';
CREATE INDEX grants_of_tenant ON grants (tenant, seq) WHERE tenant <> '';
CREATE INDEX changelog_of_tenant ON changelog (tenant, seq) WHERE tenant <> '';
CREATE INDEX pauses_by_tenant ON pauses (tenant);
CREATE INDEX tokens_by_tenant ON tokens (tenant);
CREATE INDEX tokens_expiring ON tokens (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX channels_by_tenant ON channels (tenant);
CREATE INDEX devices_by_tenant ON devices (tenant, person);
CREATE INDEX people_in_any_case ON people (tenant, LOWER(name));
CREATE INDEX chats_in_order ON chats (agent, is_waiting, updated_at);
CREATE INDEX chats_of_tenant ON chats (tenant, agent, is_waiting, updated_at) WHERE tenant <> '';
CREATE INDEX workers_by_id ON workers (id);
CREATE TABLE parked (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL DEFAULT '',
    agent TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    run_id TEXT,
    lease_until DOUBLE PRECISION NOT NULL,
    parked_at DOUBLE PRECISION NOT NULL,
    sealed TEXT NOT NULL
);
CREATE INDEX parked_in_order ON parked (status, agent, parked_at);
CREATE INDEX parked_by_chat ON parked (chat_id, tenant);
CREATE TABLE removed_tokens (hash TEXT PRIMARY KEY, expires_at DOUBLE PRECISION NOT NULL);
ALTER TABLE requests ADD user_name TEXT;
COMMIT;
