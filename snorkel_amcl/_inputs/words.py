from .inference import NO_ANSWER as NO_ANSWER
