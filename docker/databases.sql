-- Run by psql on every start. Each service gets a role, and a database closed to the other roles.
\set postgres_password `cat /etc/sagashop/postgres-password`
\set service_password `cat /etc/sagashop/service-password`

ALTER ROLE postgres PASSWORD :'postgres_password';

SELECT CASE WHEN service NOT IN (SELECT rolname FROM pg_roles) THEN format('CREATE ROLE %I LOGIN REPLICATION', service) END,
       format('ALTER ROLE %I PASSWORD %L', service, :'service_password'),
       CASE WHEN service NOT IN (SELECT datname FROM pg_database) THEN format('CREATE DATABASE %1$I OWNER %1$I', service) END,
       format('REVOKE ALL ON DATABASE %I FROM PUBLIC', service)
FROM unnest(ARRAY['order', 'inventory', 'payment', 'orchestrator', 'provider', 'web']) AS service \gexec
