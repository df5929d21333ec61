-- A tool that has been changed since the plan was made is left out. `turn` counts shifts, whose names recur.
CREATE OR REPLACE VIEW dashboards.changes AS
SELECT position, tools.machine, machine_key, pocket_key, tools.label, shift, turn, start_time, reason,
       coalesce(nullif(schedule.tool_type, ''), 'No type') AS tool_type, change_min, late_probability,
       CASE WHEN earlier_changes = 0 AND state <> 'Due' THEN state WHEN stale THEN 'Stale' ELSE 'Due' END AS state,
       earlier_changes, lacks, check_first
FROM (SELECT *, count(*) FILTER (WHERE begins) OVER (ORDER BY position) AS turn
      FROM (SELECT *, shift <> lag(shift) OVER listed OR start_time - lag(start_time) OVER listed > interval '12 h' AS begins
            FROM schedule WINDOW listed AS (ORDER BY position)) marked) schedule
     JOIN dashboards.tools USING (life_id);

CREATE OR REPLACE VIEW dashboards.nights AS
SELECT machine, start_time, end_time, probability, probability_unchanged, weakest,
       array_to_string(ARRAY(SELECT jsonb_array_elements_text(unknown)), ', ') AS left_out,
       CASE WHEN probability < 0.9 THEN 'At risk'
            WHEN stale IS NOT false THEN 'Stale'
            WHEN probability IS NULL OR unknown <> '[]' THEN 'Unknown'
            ELSE 'OK' END AS state,
       array_to_string(ARRAY(SELECT jsonb_array_elements_text(checks)), ', ') AS checks, probability_if_good
FROM nights LEFT JOIN dashboards.machines USING (machine);
