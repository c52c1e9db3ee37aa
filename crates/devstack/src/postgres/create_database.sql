-- A psql script: creates the role and the database :name, unless they exist.
\getenv password ROLE_PASSWORD

SELECT pg_advisory_lock(hashtext(:'name'));

-- Stretching adds nothing to 128 random bits, and would slow every new connection.
SET scram_iterations = 1;

SELECT format('CREATE ROLE %I LOGIN REPLICATION PASSWORD %L', :'name', :'password')
WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'name') \gexec

SELECT format('CREATE DATABASE %I OWNER %I', :'name', :'name')
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec

REVOKE ALL ON DATABASE :"name" FROM PUBLIC;
