-- Run by psql when the Postgres volume is new. Each service gets a role, and a database closed to the other roles.
\getenv password SERVICE_PASSWORD

SELECT format('CREATE ROLE %I LOGIN REPLICATION PASSWORD %L', service, :'password'),
       format('CREATE DATABASE %1$I OWNER %1$I', service),
       format('REVOKE ALL ON DATABASE %I FROM PUBLIC', service)
FROM unnest(ARRAY['order', 'inventory', 'payment', 'orchestrator', 'provider', 'web']) AS service \gexec
