"""The table of targets, which the suites add to."""

from race import Contender

verdicts: list[str] = []
times: dict[str, tuple[float, float]] = {}  # of each race that ran: ours, and the fastest rival's


def judge(
    work: str, measured: float, target: float, unit: str, *, most: bool = False, digits: int = 0
) -> None:
    met = measured <= target if most else measured >= target
    digits = 2 if unit == "x" else digits
    verdicts.append(
        f"| {work} | {'at most ' if most else ''}{target:.4g}{unit} | {measured:.{digits}f}{unit} "
        f"| {'met' if met else '**missed**'} |"
    )


def judge_speed(work: str, us: Contender, rivals: list[Contender], target: float) -> None:
    """Compares with the fastest rival that ran. A target below 1 is a share of a ceiling."""
    ran = [rival.best for rival in rivals if not rival.failure]
    if us.failure or not ran:
        verdicts.append(f"| {work} | | | not run |")
        return
    times[work] = us.best, min(ran)
    if target < 1:
        judge(work, 100 * min(ran) / us.best, 100 * target, "%")
    else:
        judge(work, min(ran) / us.best, target, "x")
