"""Numbers in words."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    if minutes >= 10 or (minutes and not rest):
        return f"{round(seconds / 60)} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def timestamp(seconds: float, decimals: int = 0, with_hours: bool = False) -> str:
    """mm:ss, or h:mm:ss from an hour on."""
    whole, fraction = divmod(round(max(seconds, 0) * 10**decimals), 10**decimals)
    hours, rest = divmod(whole, 3600)
    text = f"{rest // 60:02}:{rest % 60:02}"
    if hours or with_hours:
        text = f"{hours}:{text}"
    if decimals:
        text += f".{fraction:0{decimals}}"
    return text
