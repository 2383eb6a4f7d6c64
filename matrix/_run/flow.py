"""The run, a line for each stage."""

from kernelmatrix._run.building import build_and_say, needed_units, opaque_instances, preparing_devices
from kernelmatrix._run.checking import check_cases
from kernelmatrix._run.earlier import drop_other_code, find_starts
from kernelmatrix._run.evidence import Evidence
from kernelmatrix._run.folders import Conclusion, claim_folders, clear_new_folders, conclude, start_folders
from kernelmatrix._run.job import Job
from kernelmatrix._run.plan import make_plan
from kernelmatrix._run.shrinking import shrink_failures


def run_tests(job: Job) -> Conclusion:
    plan = make_plan(job)
    opaque = opaque_instances(plan)
    with claim_folders(job, plan) as report_folder:
        starts = find_starts(job, plan)
        evidence = Evidence(job, starts)
        clear_new_folders(starts, report_folder)
        units = needed_units(job, plan, starts)
        with preparing_devices(job, plan):
            built = build_and_say(units, job.jobs, plan.fingerprints)
        starts = [drop_other_code(job, start, built, opaque) for start in starts]
        runs = start_folders(starts, report_folder, built, opaque)
        with evidence.gathering(built):
            finished = check_cases(job, plan, starts, built, evidence)
        conclusion = conclude(job, runs, report_folder, finished=finished)
        shrunk = shrink_failures(job, plan, runs, conclusion.report, built)
        return conclusion if shrunk == runs else conclude(job, shrunk, report_folder, finished=finished)
