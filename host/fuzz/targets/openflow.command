host/apps/openflow/keyway-openflow -U 6653 --max-switches 8 --max-hosts 24 --max-age 2
