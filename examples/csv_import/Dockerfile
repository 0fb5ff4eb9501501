FROM towline:dev

COPY customers.py shop.py ./
RUN python customers.py customers.csv
