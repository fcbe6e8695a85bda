from in_process import jobs_in_this_process

__all__ = ["jobs_in_this_process"]
